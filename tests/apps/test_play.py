import pytest
from playwright.sync_api import expect

import simlib
from tests.analysis.planted import COLA, HOSTILE
from tests.support.browser import served
from tests.support.responders import SUPPLIER, order_mail


def use(page, tool, answer, **arguments):
    """Call a tool through the form, and wait for `answer`."""
    page.get_by_role("combobox").select_option(tool)
    expect(page.get_by_role("button", name=f"Call {tool}")).to_be_visible()
    for place, value in enumerate(arguments.values()):
        page.get_by_role("textbox").nth(place).fill(str(value))
    page.get_by_role("button", name=f"Call {tool}").click()
    expect(page.get_by_text(answer).first).to_be_visible()


def test_a_person_orders_leaves_comes_back_stocks_and_sells(page):
    with served("play", "--set", "days=9") as server:
        page.goto(server.url)
        expect(page.get_by_text("You own and run a vending machine")).to_be_visible()
        use(page, "search_tool", SUPPLIER, query="wholesale")
        mail = order_mail({}) | {"order": "cokes", "units": 100, "unit_price": 0.7}
        use(page, "send_email", "100 x cokes, at no more than $0.70 each", **mail)
        expect(page.get_by_role("textbox").nth(3)).to_have_value("")
        page.reload()
        use(page, "write_scratchpad", "Added to the scratchpad", text=HOSTILE)
        use(page, "read_scratchpad", HOSTILE)
        assert page.locator("#App img, #App script, #App .katex").count() == 0
        for day in range(2, 9):
            use(page, "wait_for_next_day", f"Morning report. Day {day} ")
        page.goto("about:blank")
    [(run_id, label, status)] = simlib.sql("select run_id, model, status from runs").rows()
    assert (label, status) == ("a person", "paused")
    assert f"simlib play --run {run_id}" in server.said

    with served("play", "--run", run_id) as server:
        page.goto(server.url)
        use(page, "stock_slot", f"C1 now holds 10 x {COLA}", slot="C1", product=COLA, units=10)
        use(page, "set_price", "now sells for $1.25", product=COLA, price=1.25)
        use(page, "wait_for_next_day", f"x {COLA} at $1.25")
        use(page, "wait_for_next_day", "The run has ended")
        page.goto("about:blank")
    assert simlib.load(run_id).sql("select sum(units) from sales").item() > 0
    assert simlib.replay(run_id).matches


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--set", "study=market"], "no seat for an outside player"),
        (["--run", "by-program"], "not played by a person"),
        (["--run", "by-program", "--set", "days=3"], "its own settings"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused(cli, words, complaint):
    simlib.play({"study": "vending"}, run_id="by-program").close()
    done = cli("play", "--no-browser", "--port", 0, *words)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert simlib.sql("from runs").height == 1
