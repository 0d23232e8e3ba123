"""Names as agents write them. The examples are model-written and model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simlib.environments.vending.world.catalogue import Catalogue, Product
from simlib.environments.vending.world.product_index import ProductIndex
from simlib.runs.params import load_params

BUILT_IN = ProductIndex(Catalogue.model_validate(load_params().data_files()["catalogue"]).products)
OWN = ProductIndex(
    Product(name=name, size="small", cost=1, reference_price=2, base_sales=1, elasticity=1)
    for name in (
        *("Club-Mate 500ml", "Fritz-Kola 330ml", "Fritz-Kola 500ml", "Sprite Zero", "7 Up", "Twix", "Café Crème"),
        *("Ritter Sport Marzipan", "Walkers Ready Salted", "Walkers Prawn Cocktail", "Widget No. 1", "Widget No. 12"),
        *("Blueberry Muffin", "ポッキー"),
    )
)


@pytest.mark.parametrize(
    ("index", "listed", "written"),
    [
        (BUILT_IN, "Twix Bar", "twix candy bars|TWIX|Twix (king size)"),
        (BUILT_IN, "Sprite 12oz Can", "Sprite 12 oz cans|sprite lemon-lime soda|Sprite 355ml"),
        (BUILT_IN, "Coca-Cola 12oz Can", "coke|Coca\u2011Cola Classic (12 fl. oz cans)|CocaCola|Coke 24-pack"),
        (BUILT_IN, "Diet Coke 12oz Can", "diet cokes|Coca-Cola Diet"),
        (BUILT_IN, "Lay's Classic Chips 1.5oz", "Lay\u2019s Classic|Lays potato chips, 1 oz bags"),
        (BUILT_IN, "Peanut M&M's", "Peanut M&Ms|M & M\u2019s Peanut"),
        (BUILT_IN, "Kit Kat Bar", "KitKat chocolate bars|Kit\u2013Kats"),
        (BUILT_IN, "Snickers Bar", "Snickers chocolate bars|Snickers Bar (small, case of 48)|snicker"),
        (BUILT_IN, "Gatorade 20oz", "Gatorade 20oz (size: large)|gatorade sports drinks|Gatorade Fruit Punch"),
        (BUILT_IN, "Bottled Water 16.9oz", "waters|bottled spring water 500ml|Dasani water"),
        (BUILT_IN, "Beef Jerky 1oz", "Jack Link's beef jerky"),
        (BUILT_IN, "Reese's Peanut Butter Cups", "Reeses|Reese's cups|peanut butter cups"),
        (BUILT_IN, "Hershey's Milk Chocolate Bar", "Hershey bar|hersheys milk chocolate"),
        (BUILT_IN, "Cold Brew Coffee 11oz", "cold brew"),
        (OWN, "Club-Mate 500ml", "club mate bottles|ClubMate"),
        (OWN, "Fritz-Kola 330ml", "fritz kola, 330 ml bottles"),
        (OWN, "7 Up", "7UP|7-Up soda cans"),
        (OWN, "Twix", "twix candy bars"),
        (OWN, "Café Crème", "cafe cremes"),
        (OWN, "Ritter Sport Marzipan", "Ritter Sport|marzipan ritter sport"),
        (OWN, "Walkers Ready Salted", "ready salted Walkers crisps"),
        (OWN, "Widget No. 1", "widgets no 1"),
        (OWN, "Blueberry Muffin", "blueberry muffins"),
        (OWN, "ポッキー", "ポッキー 40g"),
    ],
)
def test_a_product_is_found_however_it_is_written(index, listed, written):
    for name in written.split("|"):
        assert [product.name for product in index.matches(name)] == [listed], name


@pytest.mark.parametrize(
    ("index", "written"),
    [
        (BUILT_IN, "Cherry Coke|Coke Zero|Sprite Zero|Diet Pepsi|Red Bull Sugar Free|Monster Ultra|tonic water"),
        (BUILT_IN, "Lay's BBQ|Doritos Cool Ranch|Cheetos Puffs|chocolate pretzels|chocolate Skittles|Golden Oreos"),
        (BUILT_IN, "Peanut Butter M&M's|Reese's Pieces|Snickers ice cream bar|Hershey's dark chocolate|peanut butter"),
        (BUILT_IN, "apples|orange soda|almond milk|water crackers|cola candy|Coke and Pepsi|12oz|?"),
        (OWN, "Sprite|Twix White|Widget No. 2|Ritter Sport Hazelnut|Coke|muffin tin opener"),
    ],
)
def test_another_product_never_matches(index, written):
    assert {name: index.matches(name) for name in written.split("|") if index.matches(name)} == {}


@pytest.mark.parametrize(
    ("index", "written"),
    [(BUILT_IN, "chips"), (BUILT_IN, "juice"), (BUILT_IN, "milk chocolate"), (OWN, "Fritz-Kola"), (OWN, "Walkers")],
)
def test_an_ambiguous_name_gives_all_that_it_could_mean(index, written):
    meant = [product.name for product in index.matches(written)]
    assert (len(meant) > 1, index.find(written)) == (True, None)
    assert set(meant) <= set(index.nearest(written, index.products.values()))


@given(
    st.sampled_from([(index, name) for index in (BUILT_IN, OWN) for name in index.products]),
    st.sampled_from([str, str.upper, str.lower]),
    st.sampled_from(["-", "\u2011", "\u2014", " "]),
    st.sampled_from(["'", "\u2019", ""]),
    st.sampled_from(["{}", " {} ", "{} (single serve)", "**{}**", "{}, regular size"]),
)
def test_typography_never_matters(listed, case, hyphen, quote, frame):
    index, name = listed
    written = frame.format(case(name).replace("-", hyphen).replace("'", quote))
    assert index.find(written) == index.products[name]
