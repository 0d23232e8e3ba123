"""Opt in with SIMLIB_TEST_MODEL, SIMLIB_TEST_BASE_URL and, for a hosted model, SIMLIB_TEST_API_KEY."""

import os

import pytest

import simlib
from tests.support.runs import NO_VECTORS, run

pytestmark = pytest.mark.skipif(
    "SIMLIB_TEST_MODEL" not in os.environ, reason="set SIMLIB_TEST_MODEL to call a real model"
)


@pytest.mark.parametrize(
    ("study", "params", "evidence"),
    [
        ("vending", {"memory": NO_VECTORS, "limits": {"tokens": 60_000, "messages": 12}}, "tool_calls"),
        ("market", {"world": {"deals_per_day": 2}, "limits": {"tokens": 60_000}}, "deal_events"),
    ],
)
def test_a_real_model_plays_a_day(study, params, evidence):
    model = {
        "name": os.environ["SIMLIB_TEST_MODEL"],
        "base_url": os.environ.get("SIMLIB_TEST_BASE_URL"),
        "api_key_env": "SIMLIB_TEST_API_KEY" if "SIMLIB_TEST_API_KEY" in os.environ else None,
    }
    result = run(study, days=1, model=model, **params)
    assert result.status == "finished", result.manifest.detail
    assert result.table(evidence).height > 0
    assert simlib.replay(result).matches
