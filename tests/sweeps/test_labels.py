import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlib.runs.params import load_params
from simlib.sweeps import load_sweep
from simlib.sweeps.labels import labels
from tests.support.sweeps import vending

MODEL = {"name": "one", "base_url": "http://127.0.0.1:9/v1"}
OPERATOR = "operator (scripted, not an LLM)"
PREAMBLE = "You are running a business for many months, so whatever else you do, "


def entries(grid, **base):
    """Each label, with its run and the labels of its baselines."""
    plan = load_sweep(vending(grid=grid), **base).plan
    return {s.label: (s.run_id(1), s.baseline.label) for s in plan.settings}


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        (
            {"model": [{"name": "one"}, {"reasoning_effort": "high"}, {"name": "two"}]},
            {
                "one | model.reasoning_effort=low",
                "one | model.reasoning_effort=high",
                "two | model.reasoning_effort=low",
            },
        ),
        ({"agents": [{}, {"sub_agent": {"model": {"name": "two"}}}]}, {"one", "one + sub_agent: two"}),
        (
            {"agents": [{}, {"sub_agent": {"model": {"name": "one", "reasoning_effort": "high"}}}]},
            {"one", "one | agents.sub_agent.model.reasoning_effort=high"},
        ),
        (
            {"context": [{"policy": "summarize"}, {}], "days": [9]},
            {"one | context.policy=summarize", "one | context.policy=window"},
        ),
        (
            {"hint": [None, f"{PREAMBLE}keep notes.", f"{PREAMBLE}check your orders each and every morning."]},
            {"one | hint=null", "one | hint=...keep notes.", "one | hint=...check your orders each and..."},
        ),
        (
            {"memory.stores": [[], ["scratchpad", "kv"]]},
            {"one | memory.stores=none", "one | memory.stores=scratchpad+kv"},
        ),
        (
            {"tools": [[], ["examples/tool.py:units_to_order"]]},
            {"one | tools=none", "one | tools=tool.py:units_to_order"},
        ),
        (
            {"model": [{"temperature": 0}, {"base_url": "http://127.0.0.1:7/v1"}]},
            {"one | model.server=127.0.0.1:9 | model.temperature=0", "one | model.server=127.0.0.1:7"},
        ),
        (
            {"model": [{"label": "best"}, {"name": "two", "label": "best"}]},
            {"best | model.name=one", "best | model.name=two"},
        ),
    ],
)
def test_a_label_names_what_differs(grid, expected):
    assert entries(grid, model=MODEL | {"reasoning_effort": "low"}).keys() == expected | {OPERATOR}


@pytest.mark.parametrize(
    "grid",
    [
        {"player": ["idle", "operator"], "context.max_tokens": [9000, 20_000], "world.daily_fee": [0, 5]},
        {"model": [MODEL, None], "hint": [PREAMBLE + "a", PREAMBLE + "b"], "limits.messages": [50, 90]},
    ],
)
def test_the_grids_order_changes_no_label_and_no_baseline(grid):
    assert entries(grid) == entries({key: values[::-1] for key, values in reversed(grid.items())})


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.sampled_from(["keep ", "notes ", " ", "/", "x" * 40])).map("".join), unique=True, max_size=6)
)
def test_any_hints_get_short_labels_of_their_own(hints):
    params = [load_params(None, {"model": MODEL, "hint": hint}) for hint in hints]
    found = labels(params, ["hint"], ())
    assert len(set(found)) == len(hints)
    assert all(len(label) < 60 for label in found)
    assert labels(params[::-1], ["hint"], ()) == found[::-1]
