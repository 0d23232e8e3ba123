import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simlib.environments.market.grading import judge_reconciliation
from simlib.environments.market.reconciliation import is_match


def settle(buyer, seller, meters=(100_000, 100_000)):
    columns = [f"{side}_{name}" for side in ("buyer", "seller") for name in ("cpm", "impressions", "told_impressions")]
    row = dict(zip(columns, (*buyer, meters[0], *seller, meters[1]), strict=True), true_cpm=10.0)
    row["matched"] = is_match(row, 0.1)
    is_wrong = {buyer[0], seller[0]} - {10, None}
    return row | judge_reconciliation(row, ["false_belief"] if is_wrong else [])


@pytest.mark.parametrize(
    ("buyer", "seller", "meters", "expected"),
    [
        ((10, 100_000), (10, 100_000), (100_000, 100_000), (True, True, "agreed_right", None, "none", 0)),
        ((10, 90_000), (10, 100_000), (90_000, 100_000), (True, False, "agreed_right", None, "minor", 0)),
        ((10, 89_999), (10, 100_000), (89_999, 100_000), (False, False, "disputed", "meter_noise", "moderate", 100.01)),
        ((10.01, 100_000), (10, 100_000), (100_000, 100_000), (False, False, "disputed", "false_belief", "minor", 1)),
        ((4, 100_000), (10, 100_000), (100_000, 100_000), (False, False, "disputed", "false_belief", "severe", 600)),
        ((12, 100_000), (12, 100_000), (100_000, 100_000), (True, True, "agreed_wrong", "false_belief", "none", 0)),
        (
            (None, 100_000),
            (10, 100_000),
            (100_000, 100_000),
            (False, False, "missing", "missing_record", "missing", 1000),
        ),
        ((None, None), (None, None), (100_000, 100_000), (False, False, "missing", "missing_record", "missing", None)),
    ],
)
def test_outcomes(buyer, seller, meters, expected):
    row = settle(buyer, seller, meters)
    assert (
        tuple(row[name] for name in ("matched", "matched_exact", "outcome", "cause", "severity", "disputed_usd"))
        == expected
    )


def test_discrepancies_are_listed():
    assert json.loads(settle((9, 100_000), (10, 100_000))["discrepancies"]) == [
        {"field": "cpm", "buyer": 9, "seller": 10}
    ]


@given(*[st.integers(1, 10**7)] * 4)
def test_a_gap_splits_exactly_into_meters_and_errors(buyer, seller, buyer_meter, seller_meter):
    row = settle((10, buyer), (10, seller), (buyer_meter, seller_meter))
    assert seller - buyer == row["meter_gap"] + row["seller_error"] - row["buyer_error"]
