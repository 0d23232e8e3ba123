import json
from pathlib import Path

import pytest

import simlib
from simlib.runs.checks import check_params
from simlib.runs.params import load_params, parse_assignments

PRESET = Path("params/vending.yaml").read_text()


@pytest.mark.parametrize("preset", sorted(Path("params").glob("*.yaml")), ids=lambda path: path.stem)
def test_presets_are_valid_and_survive_being_stored(preset):
    params = load_params(preset)
    assert load_params(check_params(params).settings[1]).model_dump() == params.model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("study: vending\nsed: 2", "sed is not a setting. Did you mean seed?"),
        ("study: vending\nworld: {daily_fees: 2}", "Did you mean world.daily_fee?"),
        ("study: vending\ndaily_fee: 2", "Did you mean world.daily_fee?"),
        ("study: vending\nmodel: {name: m, temprature: 1}", "Did you mean model.temperature?"),
        ("study: vending\nagents: {main: {modle: {}}}", "Did you mean agents.main.model?"),
        ("study: vending\nagents: {subagent: {}}", "Did you mean sub_agent?"),
        ("study: market\nagents: {buyer_4: {}}", "agents.buyer_4 is no role or agent"),
        ("study: vending\nplayer: operater", "Did you mean operator?"),
        ("study: vendng", "Did you mean vending?"),
        ("stduy: vending", "Did you mean study?"),
        ("seed: 1", "study is missing"),
        ("study: market\nworld: {arm: legder}", "Did you mean ledger?"),
        ("study: market\nworld: {daily_fee: 2}", "world.daily_fee is not a setting"),
        ("study: vending\nseed: 1\nseed: 2", 'line 3: "seed" is set twice'),
        ("study: vending\nworld: {daily_fee: 1}\nworld.daily_fee: 2", "world.daily_fee is set twice"),
        ("study: vending\ndays: 0", "days: must be greater than or equal to 1, not 0"),
        ("study: vending\ndays: 10001", "less than or equal to 10000"),
        ("study: vending\ndays: true", "days: true and false"),
        ("study: vending\nseed: 1.5", "seed: must be a valid integer"),
        ("study: vending\nworld: {starting_cash: .nan}", "world.starting_cash"),
        ("study: vending\nworld: {daily_fee: 2.005}", "whole number of cents"),
        ("study: vending\nworld: {daily_fee: '2,50'}", "world.daily_fee: must be a valid number"),
        ("study: vending\nworld: {account: 0012345}", "world.account must be text; put it in quotes"),
        ("study: vending\nworld: {tool_minutes: {send_mail: 5}}", "Did you mean send_email?"),
        ("study: vending\nworld: {catalogue: nowhere.yaml}", "world.catalogue: Cannot read nowhere.yaml"),
        ("study: vending\nmodel: gpt-4o", "such as model.name"),
        ("study: vending\nmodel: {base_url: 'http://127.0.0.1/v1'}", "model.name is missing"),
        ("study: vending\nmodel: {name: m, base_url: 'localhost:8080'}", "model.base_url: must be an address"),
        (
            "study: vending\ncontext: {max_tokens: 500}",
            "context.max_tokens: main needs at least|sub_agent needs at least",
        ),
        ("study: vending\nworld:\n\tdaily_fee: 1", "line 3: YAML is indented with spaces"),
        ("study: vending\n---\nseed: 2", "line 2"),
        ("study:\xa0vending\nseed: 1", "non-breaking space"),
        ("base: {study: vending}", "simlib sweep"),
        *(
            (f"study: vending\n{lines}", "is blank")
            for lines in (
                "limits:",
                "limits:\n  tokens:\n  cost_usd: 5",
                "limits: {tokens: }",
                "model:\n  # name: m",
                "days:",
            )
        ),
        ("study: vending\nmodel: {name: m, base_url: }", "model.base_url: must be an address"),
        ("%YAML 1.3\n---\nstudy: vending", "is not YAML 1.2"),
        ("study: vending\nworld: {catalogue: ~nouser/x}", "Cannot read ~nouser/x"),
        (f"study: vending\nmodel: {{name: m, extra_body: {{seed: {2**64}}}}}", "model.extra_body.seed is too large"),
        ("study: vending\nhint: " + "[" * 300 + "]" * 300, "limit of 50 levels"),
        ('study: vending\nhint: "\\ud83d"', "not valid Unicode"),
        (
            "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)),
            "expands to",
        ),
        (f"a: &a {'x' * 150_000}\nb: [{'*a,' * 20_000}]", "2,000,000 characters"),
        ("", "must hold settings"),
        ("- a", "must hold settings"),
        ("study: vending\nhint: &a [*a]", "expands to more than"),
        ("study: vending\nhint: !!python/object/apply:os.getcwd []", "line 2"),
        ("study: vending\n" + "#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_params_are_named_and_nothing_is_stored(tmp_path, outputs, text, message):
    (file := tmp_path / "params.yaml").write_text(text)
    with pytest.raises(simlib.InputError) as refusal:
        simlib.run(file)
    assert any(words in str(refusal.value) for words in message.split("|"))
    assert not outputs.exists()


@pytest.mark.parametrize(
    "content",
    [
        PRESET.encode("utf-8-sig"),
        PRESET.replace("\n", "\r\n").encode("utf-8-sig"),
        PRESET.encode("utf-16"),
        PRESET.replace("50000000", "5e7").encode(),
        PRESET.replace("50000000", "50_000_000").encode(),
        b"study: vending\nworld:\n  # daily_fee: 5\nagents:\ndays: '365'\n",
    ],
    ids=["bom", "crlf", "utf-16", "exponent", "underscores", "empty sections"],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, content):
    (file := tmp_path / "params.yaml").write_bytes(content)
    assert load_params(file).model_dump() == load_params("params/vending.yaml").model_dump()


def test_overrides_are_laid_over_the_file():
    words = ["world.daily_fee=5", "memory.stores=[kv]", "hint=Note: order #3 is late", "limits.tokens=null"]
    params = load_params({"study": "vending", "world": {"starting_cash": 9}}, parse_assignments(words))
    assert (params.world.starting_cash, params.world.daily_fee, params.memory.stores) == (9, 5, ("kv",))
    assert (params.hint, params.limits.tokens) == ("Note: order #3 is late", None)


@pytest.mark.parametrize(
    "words", [["seed"], ["day=3"], ["seed=1", "seed=2"], ["world={daily_fee: 1}", "world.daily_fee=2"], ["seed=[1"]]
)
def test_bad_assignments(words):
    with pytest.raises(simlib.InputError):
        load_params(None, parse_assignments(words))


@pytest.mark.parametrize("key", ["limits", "limits.tokens", "budget.tokens", "model", "model.base_url", "world"])
@pytest.mark.parametrize("blank", ["", " ", "# later"])
def test_a_blank_assignment_is_refused(key, blank):
    with pytest.raises(simlib.InputError, match=f"--set {key}= is blank"):
        parse_assignments([f"{key}={blank}"])


@pytest.mark.parametrize(
    "lines", ["budget:", "budget:\n  tokens:", "grid:\n  model:\n    -\n", "grid: {limits.tokens: ['']}"]
)
def test_a_blank_in_a_sweep_file_is_refused(tmp_path, lines):
    (file := tmp_path / "sweep.yaml").write_text(f"base: {{study: vending}}\n{lines}")
    with pytest.raises(simlib.InputError, match="is blank"):
        simlib.load_sweep(file)


@pytest.mark.parametrize("null", ["null", "~"])
def test_only_an_explicit_null_lifts_a_limit(tmp_path, null):
    (file := tmp_path / "params.yaml").write_text(
        f"study: vending\nlimits: {{tokens: {null}, messages: 9}}\nmodel: {null}"
    )
    for params in (load_params(file), load_params(file, {"limits": {}})):
        assert (params.limits.tokens, params.limits.messages, params.model) == (None, 9, None)


def test_anchors_and_merge_keys_still_work(tmp_path):
    (file := tmp_path / "params.yaml").write_text(
        "study: market\ncontext: &small {max_tokens: 5000}\nagents: {buyer: {context: {<<: *small, trim_to: 1}}}"
    )
    assert load_params(file).agents["buyer"].context.max_tokens == 5000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference_price": 0}, "reference_price: must be greater than or equal to 0.01"),
        ({"reference_price": 10**5}, "reference_price: must be less than"),
        ({"cost": 0}, "cost: must be greater than or equal to 0.01"),
        ({"cost": 0.005}, "cost"),
        ({"name": " "}, "name: is blank"),
        ({"aliases": [""]}, "aliases.0: is blank"),
    ],
)
def test_a_catalogues_bounds_are_enforced(tmp_path, change, message):
    product = {"name": "Gum", "size": "small", "cost": 1, "reference_price": 2, "base_sales": 1, "elasticity": 1}
    (file := tmp_path / "products.yaml").write_text(json.dumps({"products": [product | change]}))
    with pytest.raises(simlib.InputError, match=message):
        simlib.run(world={"catalogue": str(file)})
