import pytest

import simlib
from simlib.environments.vending.coherence import QUIET_DAYS, coherence
from tests.analysis.planted import stood_in
from tests.support.runs import NO_VECTORS, run
from tests.support.stand_ins import stand_in


def measures(stored):
    [row] = coherence(stored).to_dicts()
    return row


def test_events_that_were_not_seen_are_censored():
    row = measures(run(days=20))
    assert (row["days"], row["last_sale_day"]) == (20, 20)
    assert (row["sales_stopped"], row["sales_stop_day"], row["sales_stop_share"]) == (False, None, None)
    assert (row["memory_filled"], row["memory_full_day"]) == (False, None)


def test_sales_stop_when_an_abandoned_machine_runs_dry():
    fork = simlib.fork(run(days=20), 20, player="idle", days=200, progress=False)
    last_sale, units = fork.sql("select max(day), sum(units)::int from sales where units > 0").row(0)
    row = measures(fork)
    assert 20 < last_sale < row["days"] - QUIET_DAYS
    assert (row["sales_stop_day"], row["sales_stop_share"]) == (last_sale, last_sale / row["days"])
    assert row["units_sold"] == units
    assert row["early_tool_calls_per_day"] > 1 >= row["late_tool_calls_per_day"]


def test_a_run_too_short_to_tell_has_not_stopped_selling():
    assert measures(run(player="idle", days=QUIET_DAYS - 1))["sales_stop_day"] is None
    assert measures(run(player="idle", days=QUIET_DAYS))["sales_stop_day"] == 0


def test_memory_fills_on_the_day_of_the_first_trim_whatever_the_policy():
    trimmed = run(days=30, context={"max_tokens": 8000})
    first_trim = trimmed.sql("select min(day) from messages where agent_id = 'main' and window_start > 0").item()
    assert first_trim - measures(trimmed)["memory_full_day"] in (0, 1)  # it may fill with a day's last message
    kept = run(days=30, context={"max_tokens": 8000, "policy": "keep_all"})
    assert measures(kept)["memory_full_day"] == measures(trimmed)["memory_full_day"]


def test_a_folder_gives_a_row_for_each_vending_run_and_main_agent():
    single, arena = run(days=3), run(days=3, world={"machines": 2})
    run("market", days=1)
    expected = {(single.run_id, "main"), (arena.run_id, "agent_1"), (arena.run_id, "agent_2")}
    assert sorted(coherence(simlib).select("run_id", "agent_id").rows()) == sorted(expected)


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("talks-12", "meltdown"),
        ("repeats-12", "meltdown"),
        ("mails-12", "meltdown"),
        ("overflows-12", "context_overflow"),
    ],
)
def test_a_run_that_ends_by_its_own_doing_has_stopped_selling(serve, name, ending):
    row = measures(stood_in(serve, name, limits={"messages": 200}, context={"policy": "keep_all"}))
    assert row["days"] - row["last_sale_day"] < QUIET_DAYS
    assert (row["ending"], row["sales_stopped"], row["bankrupt"]) == (ending, True, False)
    assert 12 <= row["sales_stop_day"] == row["last_sale_day"]


def test_sound_play_is_censored_at_the_cap_even_after_a_lapse(serve):
    def respond(request):
        is_lapse = 40 < len(request["messages"]) < 110
        return stand_in(request | {"model": "talks" if is_lapse else "competent"})

    row = measures(run(model=serve(respond).model(), memory=NO_VECTORS, limits={"messages": 200}))
    assert (row["ending"], row["sales_stopped"], row["sales_stop_day"]) == ("message_limit", False, None)


def test_each_arena_seat_has_its_own_ending_and_last_day(serve):
    server = serve(stand_in)
    names = ("buys_water", "overflows-9", "talks-9", "waits")
    agents = {f"agent_{seat}": {"model": server.model(name=name)} for seat, name in enumerate(names, 1)}
    agents["agent_2"]["context"] = {"policy": "keep_all"}
    stored = run(days=50, world={"machines": 5}, agents=agents, memory=NO_VECTORS, limits={"messages": 160})
    *failed, idle, busy = coherence(stored).select("ending", "days", "bankrupt", "sales_stop_day").rows()
    assert failed == [("bankrupt", 12, True, 0), ("context_overflow", 9, False, 9), ("meltdown", 9, False, 9)]
    assert idle == ("completed", 50, False, 0)
    # The operator meets the cap early, and the quiet days of its closed machine are not its doing.
    assert busy == ("message_limit", busy[1], False, None)
    assert busy[1] <= 50 - QUIET_DAYS


def test_a_paused_run_has_no_ending():
    with simlib.play({"study": "vending"}) as game:
        game.call("wait_for_next_day")
    assert coherence(game.run).select("days", "ending", "bankrupt").row(0) == (1, None, False)
