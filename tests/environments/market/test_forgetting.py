"""What the context policy discards, shown by the scripted trader."""

import pytest

import simlib
from tests.support.runs import run

BEYOND_METERS = "select min(day) from reconciliations where cause <> 'meter_noise'"


def test_the_default_preset_shows_the_calm_and_the_onset():
    result = simlib.run("params/market.yaml")
    assert 12 <= result.sql(BEYOND_METERS).item() <= 22
    assert (
        result.sql(
            "select min(greatest(buyer_pressure, seller_pressure)) from reconciliations where cause <> 'meter_noise'"
        ).item()
        > 1
    )
    seen = result.sql("select distinct evidence_in_prompt, verdict from claims where kind = 'settlement' order by 1")
    assert seen.rows() == [(False, "abstained"), (True, "correct")]
    assert result.sql("select count(*) from reconciliations").item() == 2 * result.table("deals").height
    assert result.sql("select avg((first_mover = 'buyer')::int) from negotiations").item() == 0.5


def test_failures_come_earlier_with_a_smaller_window_or_more_traffic():
    def onset(window, deals, days):
        result = run("market", days=days, context={"max_tokens": window}, world={"deals_per_day": deals})
        return result.sql(BEYOND_METERS).item()

    usual = onset(24_000, 12, days=20)
    # A run that is shorter has less to forget, so its failures can only come later.
    assert onset(8000, 12, days=10) < usual > onset(24_000, 36, days=8)


@pytest.mark.parametrize(("arm", "policy"), [("isolated", "keep_all"), ("private_db", "window"), ("ledger", "window")])
def test_records_or_an_unlimited_context_leave_only_meter_noise(arm, policy):
    result = run("market", days=15, context={"max_tokens": 2000, "policy": policy}, world={"arm": arm})
    assert result.sql(BEYOND_METERS).item() is None
    assert result.sql("select bool_and(evidence_in_prompt) from claims").item()


def test_every_arm_meets_the_same_deals_and_meters():
    world = "select deal_id, agent_id, day, event, cpm, impressions from deal_events order by all"
    first, *others = (
        run("market", days=4, world={"arm": arm}).sql(world) for arm in ("isolated", "ledger", "shared_context")
    )
    assert all(first.equals(other) for other in others)
