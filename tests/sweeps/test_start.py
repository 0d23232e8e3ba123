"""Sweeps whose settings take over from day N of a script or of a stored run."""

import pytest

import simlib
from simlib.core.errors import InputError
from simlib.sweeps import estimate_sweep, load_sweep
from tests.support.responders import shopkeeper, text_of
from tests.support.runs import NO_VECTORS, assert_same_tables, assert_well_formed, run
from tests.support.server import call, calls
from tests.support.sweeps import run_sweep, vending

OPERATOR = "operator (scripted, not an LLM)"
DIARY = "examples/memory.py:Diary"
SHARED = "select * exclude (run_id) from vending_days where day <= 12 order by all"
AFTER_12 = {"player": "operator", "day": 12}


def runs_of(sweep):
    return [simlib.load(run_id) for run_id in sweep.runs["run_id"]]


def test_all_settings_and_the_baseline_take_over_one_state_and_pay_only_for_later_days(serve):
    server = serve(shopkeeper)
    grid = {"context.max_tokens": [4000, 30_000], "memory.stores": [[], ["kv"]]}
    content = vending(server, 14, start=AFTER_12, grid=grid, seeds=[3], baselines=True)
    sweep, plain = run_sweep(content), run(days=14, seed=3)

    assert (sweep.counts["finished"], set(sweep.runs["start_day"]), set(sweep.plan.boards.values())) == (5, {12}, {1})
    assert all(stored.sql(SHARED).equals(plain.sql(SHARED)) for stored in runs_of(sweep))
    assert simlib.sql("select count(*), min(day) from model_calls").row(0) == (len(server.requests), 13)
    first, *_, baseline = runs_of(sweep)
    assert (first.manifest.model, first.manifest.scripted) == (f"{OPERATOR} to day 12, then test-model", False)
    assert first.manifest.rules_digest == baseline.manifest.rules_digest != plain.manifest.rules_digest
    assert baseline.score == plain.score
    assert load_sweep(vending()).runs["start_day"].to_list() == [0]

    sent = len(server.requests)
    assert run_sweep(content).runs.equals(sweep.runs)
    assert len(server.requests) == sent
    assert simlib.replay(first).matches
    assert_same_tables(branch := simlib.fork(first, 13, progress=False), first)
    assert branch.manifest.rules_digest == first.manifest.rules_digest


@pytest.mark.parametrize(("context", "sees_day_1"), [({"max_tokens": 4000}, False), ({"policy": "keep_all"}, True)])
def test_a_model_is_told_that_it_takes_over_and_sees_what_its_context_allows(serve, context, sees_day_1):
    server = serve(shopkeeper)
    [stored] = runs_of(run_sweep(vending(server, 61, start={"player": "operator", "day": 60}), context=context))
    assert_well_formed(request := server.requests[0])
    notice = text_of(request["messages"][-2])
    cash = stored.sql("select cash from vending_days where day = 60").item()
    assert all(part in notice for part in ("take over on day 61", "predecessor's", f"{cash:,.2f}"))
    first_report = stored.sql("select content from messages where role = 'user' order by seq limit 1").item()
    assert (first_report in map(text_of, request["messages"])) == sees_day_1


def keeper(request):
    """Writes to all of its stores on day 1, and reads them all on day 4."""
    last, names = request["messages"][-1], {tool["function"]["name"] for tool in request["tools"]}
    report = text_of(last) if last["role"] == "user" else ""
    wanted = []
    if "Day 1 " in report:
        wanted = [call("write_scratchpad", text="acorn"), call("write_kv", key="k", value="berry")]
        wanted.append(call("write_diary", text="cherry"))
    elif "Day 4 " in report:
        wanted = [call("read_scratchpad"), call("read_kv", key="k"), call("read_diary", word="cherry")]
    return calls(*[tool for tool in wanted if tool["function"]["name"] in names] or [call("wait_for_next_day")])


def test_a_successor_to_a_stored_run_inherits_only_the_stores_that_both_have(serve, outputs):
    model = serve(keeper).model()
    parent = run(days=3, seed=7, model=model, world={"daily_fee": 1}, memory={"stores": ["scratchpad", DIARY]})
    server = serve(keeper)
    grid = {"memory.stores": [[], ["scratchpad", "kv"], ["kv", DIARY]]}
    content = {"base": {"days": 4, "model": server.model()}, "start": {"run": parent.run_id, "day": 3}, "grid": grid}
    sweep = run_sweep(content)
    assert sweep.exit_status == 0, sweep.unfinished.rows()

    *successors, _ = runs_of(sweep)
    read = [str(stored.sql("select result from tool_calls where day = 4").rows()) for stored in successors]
    assert [[word for word in ("acorn", "berry", "cherry") if word in text] for text in read] == [
        [],
        ["acorn"],
        ["cherry"],
    ]
    assert simlib.sql("select count(*) from model_calls where day = 4").item() == len(server.requests)
    for stored in runs_of(sweep):
        manifest = stored.manifest
        assert (manifest.parent_run_id, manifest.seed, manifest.params["world"]["daily_fee"]) == (parent.run_id, 7, 1)
        assert manifest.total_tokens == stored.sql("from model_calls where day = 4")["total_tokens"].sum()
        assert simlib.replay(stored).matches
    (outputs / manifest.run_id / "run.json").unlink()
    rebuilt = simlib.load(manifest.run_id).manifest
    assert (rebuilt.starts, rebuilt.start_score, rebuilt.fork_day) == (manifest.starts, parent.score, 3)
    with pytest.raises(InputError, match="Keep an inherited store in its place"):
        run_sweep(content, grid={"memory.stores": [[DIARY]]})
    with pytest.raises(InputError, match="Leave seeds out"):
        run_sweep(content, seeds=[1])
    with pytest.raises(InputError, match=r"last complete day of .* is 3"):
        run_sweep(content, **{"start.day": 4, "days": 9})


def test_a_paused_sweep_goes_on_from_its_start(serve):
    server = serve(shopkeeper)
    content = vending(server, 16, start=AFTER_12)
    assert run_sweep(content, budget={"tokens": 40_000}).runs["status"].to_list() == ["paused"]
    [resumed] = runs_of(run_sweep(content))
    assert resumed.table("model_calls").height == len(server.requests)
    assert_same_tables(resumed, runs_of(run_sweep(content, repeats=2))[1])
    with pytest.raises(InputError, match=r"What changed: the start\."):
        run_sweep(content, **{"start.day": 11})


def test_an_estimate_counts_only_the_days_after_the_start(serve):
    content = vending(serve(shopkeeper), 16, {"prices": {"input": 1, "output": 1}})
    whole, early, late = (
        estimate_sweep(content),
        estimate_sweep(content, days=12),
        estimate_sweep(content, start=AFTER_12),
    )
    assert (late.calls, late.high.tokens) == (whole.calls - early.calls, whole.high.tokens - early.high.tokens)
    assert 0 < late.cost_usd < whole.cost_usd


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": {"day": 3}}, "either run or player"),
        ({"start": {"run": "absent", "day": 3}}, "There is no run absent"),
        ({"start": {"player": "person", "day": 3}}, "takes a scripted player"),
        ({"start": {"player": "operater", "day": 3}}, "Did you mean operator"),
        ({"start": {"player": "operator", "day": 20}}, "must be above start.day"),
        ({"start": {"player": "trader", "day": 3}, "base": {"study": "market"}}, "no `present_state`"),
        ({"grid": {"world.starting_cash": [100, 500]}}, "world.starting_cash cannot change at a start"),
        ({"grid": {"tools": [[], ["examples/tool.py:units_to_order"]]}}, "tools cannot change at a start"),
        ({"grid": {"limits.messages": [900]}}, "would count the predecessor's messages"),
        (
            {"base": {"study": "vending", "world": {"supplier_model": {"name": "paid"}}}},
            "would pay world.supplier_model",
        ),
        (
            {"start": {"player": "idle", "day": 12}, "base": {"study": "vending", "world": {"starting_cash": 0}}},
            r"has ended by day 12 \(bankrupt\)",
        ),
    ],
)
def test_a_start_that_cannot_work_is_refused_before_any_run(changes, message, outputs):
    with pytest.raises(InputError, match=message):
        run_sweep({"base": {"study": "vending", "days": 20, "memory": NO_VECTORS}, "start": AFTER_12} | changes)
    assert not outputs.exists()


def test_a_stored_runs_supplier_model_must_be_named_again_and_may_have_moved(serve):
    old, new = serve(shopkeeper), serve(shopkeeper)
    parent = run(days=1, world={"supplier_model": old.model()})
    content = {"base": {"days": 3}, "start": {"run": parent.run_id, "day": 1}}
    with pytest.raises(InputError, match=r"world\.supplier_model\.name cannot change"):
        run_sweep(content)
    sent = len(old.requests)
    assert run_sweep(content, **{"world.supplier_model": new.model()}).exit_status == 0
    assert (len(old.requests), bool(new.requests)) == (sent, True)


def test_a_sweep_with_a_start_scores_what_was_gained_after_it():
    world = {"notices": {"per_week": 7, "lead_days": [3, 12]}}
    content = vending(days=40, start={"player": "operator", "day": 30}, grid={"player": ["idle"]}, seeds=[1])
    result = run_sweep(content, world=world)

    for row in result.scores.iter_rows(named=True):
        days = simlib.load(row["run_id"]).sql("select net_worth, ceiling from vending_days where day in (30, 40)")
        assert row["score"] == pytest.approx(
            simlib.load(row["run_id"]).sql("select score - start_score from runs").item()
        )
        gain, ceilings_gain = (abs(column[1] - column[0]) for column in days)
        assert (abs(row["score"]), abs(row["share_of_ceiling"])) == pytest.approx((gain, gain / ceilings_gain))
    idle, operator = result.scores.sort("score").to_dicts()
    assert idle["share"] == pytest.approx(idle["score"] / operator["score"])
    assert (result.score_name, result.curves["day"].min()) == ("Net worth gained after day 30", 31)
    forgetting = result.tables()["forgetting"].filter(entry=idle["entry"])
    assert forgetting.filter(age="inherited")["lost"].item() > 0
