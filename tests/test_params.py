from pathlib import Path

import pytest

import simlib
from simlib.creation import check_params
from simlib.params import load_params, parse_assignments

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
