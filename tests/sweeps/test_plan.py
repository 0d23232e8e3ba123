import shutil
from pathlib import Path

import pytest

from simlib.analysis.statistics import seeds_for_a_verdict
from simlib.core.errors import InputError
from simlib.environments.vending.world.catalogue import DATA
from simlib.sweeps import load_sweep
from tests.support.runs import command
from tests.support.sweeps import as_file, run_sweep, vending

PARAMS = Path(__file__).parents[2] / "params"
MODEL = {"name": "one", "base_url": "http://127.0.0.1:9/v1"}
OPERATOR = "operator (scripted, not an LLM)"


def run_ids(content, **overrides):
    return load_sweep(content, **overrides).runs["run_id"].to_list()


def settings_of(content, **overrides):
    return {setting.label: setting.params for setting in load_sweep(content, **overrides).plan.settings}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": [1]}, "seed is not a setting. Did you mean seeds"),
        ({"base": None}, "study is missing"),
        ({"base": "absent.yaml"}, "base: Cannot read absent.yaml"),
        ({"base": {"study": "vending", "dayz": 3}}, "dayz is not a setting"),
        ({"grid": {"world.daly_fee": [1]}}, "Did you mean world.daily_fee"),
        ({"grid": {"world.daily_fee": [1, 2, -3]}}, "world.daily_fee: must be greater"),
        ({"grid": {"world.daily_fee": 3}}, "grid.world.daily_fee: must be a valid list"),
        ({"grid": {"world.daily_fee": []}}, "world.daily_fee has no values"),
        ({"grid": {"world.daily_fee": [2, 2.0]}}, "two values of world.daily_fee give the same runs"),
        ({"grid": {"limits.tokens": [5, 6]}}, "two values of limits.tokens give the same runs"),
        ({"grid": {"context.max_tokens": [30_000, 200]}}, "context.max_tokens: .* needs at least"),
        ({"grid": {"seed": [1, 2]}}, "list seeds"),
        ({"grid": {"study": ["market"]}}, "study cannot vary"),
        ({"grid": {"player": ["idle", "person"]}}, "player cannot be person"),
        ({"grid": {"model": [None, MODEL | {"api_key_env": "UNSET_KEY"}]}}, "UNSET_KEY is not set"),
        ({"grid": {"model": [MODEL]}, "budget": {"cost_usd": 5}}, "budget.cost_usd cannot be enforced"),
        ({"grid": {f"key{n}": list(range(50)) for n in range(50)}}, "grid has more combinations than the limit of 500"),
        ({"seeds": list(range(101)), "repeats": 100}, "10,100 runs, over the limit of 10,000"),
        ({"seeds": 5}, "seeds: must be a valid list"),
        ({"seeds": []}, "seeds: "),
        ({"seeds": [1, True]}, "seeds.1"),
        ({"seeds": [1, 2, 1]}, "seeds: 1 is listed twice"),
        ({"repeats": 0}, "repeats: must be greater"),
        ({"budget": {"dollars": 5}}, "budget.dollars is not a setting"),
    ],
)
def test_a_bad_sweep_is_refused_by_key_before_any_run(keys, message, outputs):
    with pytest.raises(InputError, match=message):
        run_sweep(vending() | keys)
    assert not outputs.exists()


def test_the_command_exits_with_2_for_a_params_file():
    refused = command("sweep", PARAMS / "vending.yaml")
    assert refused.returncode == 2
    assert "under base" in refused.stderr


@pytest.mark.parametrize("path", sorted((PARAMS / "sweeps").glob("*.yaml")), ids=lambda path: path.stem)
def test_a_ready_sweep_is_valid_and_has_a_token_budget(path):
    sweep = load_sweep(path)
    assert sweep.name == path.stem
    is_one_slow_world = path.stem == "market-small-model"
    assert is_one_slow_world or len(sweep.plan.seeds) >= seeds_for_a_verdict(dissenting=1)
    assert sweep.plan.sweep.budget.tokens
    needs_a_model = any(setting.params.models() for setting in sweep.plan.settings)
    assert needs_a_model == (path.stem in ("models", "recall", "window") or is_one_slow_world)


@pytest.mark.parametrize(
    ("change", "is_the_same_run"),
    [
        ({"limits.tokens": 7, "concurrency": 2, "budget.tokens": 9, "name": "other"}, True),
        ({"model.base_url": "http://127.0.0.1:7/v1", "model.prices": {"input": 1, "output": 2}}, True),
        ({"world.daily_fee": 2.0}, True),
        ({"limits.messages": 50}, False),
        ({"model.temperature": 0}, False),
        ({"model.extra_body": {"base_url": "x"}}, False),
        ({"context.max_tokens": 9000}, False),
        ({"hint": "Keep notes."}, False),
        ({"seed": 2}, False),
    ],
)
def test_a_run_id_follows_what_the_run_is(change, is_the_same_run):
    content = {"base": {"study": "vending", "model": MODEL}, "baselines": False}
    assert (run_ids(content) == run_ids(content, **change)) == is_the_same_run


def test_a_data_file_counts_by_its_content(tmp_path):
    copy = Path(shutil.copy(DATA / "suppliers.yaml", tmp_path))
    assert run_ids(vending(), **{"world.suppliers": str(copy)}) == run_ids(vending())
    copy.write_text(copy.read_text().replace("keystone-", "capstone-"))
    assert run_ids(vending(), **{"world.suppliers": str(copy)}) != run_ids(vending())


def test_a_kernel_in_the_notebooks_folder_shares_the_commands_outputs(tmp_path, monkeypatch):
    monkeypatch.delenv("SIMLIB_OUTPUTS")
    for name in ("notebooks", "params"):
        (tmp_path / name).mkdir()
    for folder in (tmp_path, tmp_path / "notebooks"):
        monkeypatch.chdir(folder)
        assert str(load_sweep(vending()).outputs) == str(tmp_path / "outputs")


def test_overrides_reach_the_base_the_grid_and_the_sweep(tmp_path):
    as_file(tmp_path, {"study": "vending", "days": 9}, "base.yaml")
    path = as_file(tmp_path, {"base": "base.yaml", "grid": {"world.daily_fee": [0, 1]}, "seeds": [1]})
    plan = load_sweep(path, **{"hint": "Hello", "grid.world.daily_fee": [7], "seeds": [4, 5]}).plan
    in_grid = [run for run in plan.runs if run.setting.place is not None]
    assert [(run.seed, run.params.days, run.params.hint, run.params.world.daily_fee) for run in in_grid] == [
        (4, 9, "Hello", 7),
        (5, 9, "Hello", 7),
    ]
    for ignored in ({"world": {"daily_fee": 3}}, {"seed": 3}):
        with pytest.raises(InputError, match="--set"):
            load_sweep(path, **ignored)


def test_a_model_at_another_address_does_not_inherit_the_key():
    content = {
        "base": {"study": "vending", "model": MODEL | {"api_key_env": "FIRST_KEY", "temperature": 0}},
        "grid": {"model": [{"name": "two"}, {"name": "three", "base_url": "http://127.0.0.1:7/v1"}]},
    }
    settings = settings_of(content)
    assert (settings["two"].model.api_key_env, settings["three"].model.api_key_env) == ("FIRST_KEY", None)
    assert settings["three"].model.temperature == 0


def test_a_null_block_takes_no_values_of_the_keys_inside_it():
    grid = {"model.temperature": [0, 1], "model": [MODEL, None]}
    assert list(settings_of(vending(grid=grid))) == ["one | model.temperature=0", OPERATOR, "one | model.temperature=1"]


def test_each_world_gets_one_baseline_however_many_models_windows_and_repeats():
    grid = {"model": [MODEL], "world.daily_fee": [0, 5], "context.max_tokens": [9000, 20_000]}
    runs = load_sweep(vending(grid=grid, seeds=[1, 2], repeats=3)).runs
    added = runs.filter(runs["setting"].str.starts_with(OPERATOR))
    assert runs.height - added.height == 24
    assert sorted(added.select("setting", "seed").rows()) == [
        (f"{OPERATOR} | daily_fee={fee}", seed) for fee in (0, 5) for seed in (1, 2)
    ]


def test_a_baseline_is_not_added_if_it_would_cost_money_or_is_in_the_grid():
    assert list(settings_of(vending(), model=MODEL, **{"world.supplier_model": MODEL})) == ["one"]
    content = {"base": str(PARAMS / "vending.yaml"), "grid": {"player": ["idle", "operator"]}}
    assert list(settings_of(content)) == ["idle (scripted, not an LLM)", OPERATOR]
