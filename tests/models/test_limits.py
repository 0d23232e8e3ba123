import time
from pathlib import Path

import pytest

import simlib
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, command, resume, run
from tests.support.server import Raw, call, calls, completion
from tests.support.sweeps import Crowd, run_sweep, vending
from tests.support.traders import faithful_trader

PRICES = {"input": 2, "cached": 0.5, "cache_write": 2.5, "output": 10}


def with_usage(respond, **usage):
    return lambda request: Raw(200, completion(respond(request), request, **usage))


def test_the_default_token_limit_stops_a_runaway(serve):
    server = serve(with_usage(lambda _: calls(call("get_money_balance")), prompt_tokens=2_000_000))
    result = run(memory=NO_VECTORS, model=server.model())
    assert (result.status, result.end_reason, len(server.requests)) == ("paused", "token_limit", 25)


@pytest.mark.parametrize(
    ("study", "respond", "params"),
    [("vending", shopkeeper, {"days": 12, "memory": NO_VECTORS}), ("market", faithful_trader, {"days": 1})],
)
@pytest.mark.parametrize(
    ("limit", "low", "reason"), [("tokens", 20_000, "token_limit"), ("cost_usd", 0.05, "cost_limit")]
)
def test_a_limit_pauses_and_a_resume_raises_it(serve, study, respond, params, limit, low, reason):
    server = serve(respond)
    paused = run(study, **params, model=server.model(prices=PRICES), limits={limit: low})
    spent = {"tokens": paused.manifest.total_tokens, "cost_usd": paused.manifest.cost_usd}[limit]
    assert paused.end_reason == reason
    assert low * 0.7 < spent < low * 1.05
    assert f"limits.{limit}=" in paused.manifest.detail

    whole = resume(paused, limits={limit: low * 1000})
    assert len(server.requests) == whole.table("model_calls").height
    assert_same_tables(whole, run(study, **params, model=server.model(prices=PRICES)))


def test_resuming_without_raising_the_limit_spends_nothing(serve):
    server = serve(shopkeeper)
    paused = run(memory=NO_VECTORS, model=server.model(), limits={"tokens": 10_000})
    sent = len(server.requests)
    assert (resume(paused).end_reason, len(server.requests)) == ("token_limit", sent)


def test_wall_time_pauses_model_and_scripted_runs(serve):
    for params in ({"model": serve(shopkeeper).model(), "memory": NO_VECTORS}, {}):
        paused = run(days=20, limits={"wall_minutes": 1e-9}, **params)
        assert paused.end_reason == "time_limit"
        assert_same_tables(resume(paused, limits={"wall_minutes": None}), run(days=20, **params))


def test_the_message_cap_ends_a_run_by_its_rules():
    result = run(limits={"messages": 100})
    assert (result.status, result.end_reason) == ("finished", "message_limit")
    assert result.sql("select count(*) from messages where agent_id = 'main' and role <> 'system'").item() in (100, 101)
    assert run("market", limits={"messages": 100}).end_reason == "message_limit"


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 4000}}, (1000 * 2 + 4000 * 0.5 + 100 * 10) / 1e6),
        ({"prompt_tokens_details": {"cached_tokens": 4000, "cache_write_tokens": 1000}}, (2500 + 2000 + 1000) / 1e6),
        ({}, (5000 * 2 + 100 * 10) / 1e6),
        ({"total_tokens": 5400}, (5000 * 2 + 400 * 10) / 1e6),
        ({"cost": 0.125}, 0.125),
        ({"cost": 0}, (5000 * 2 + 100 * 10) / 1e6),
    ],
)
def test_cost_is_the_providers_figure_or_else_priced(serve, api, usage, cost):
    server = serve(
        with_usage(lambda _: calls(call("wait_for_next_day")), prompt_tokens=5000, completion_tokens=100, **usage)
    )
    result = run(days=2, memory=NO_VECTORS, model=server.model(prices=PRICES))
    assert result.table("model_calls")["cost_usd"].to_list() == pytest.approx([cost] * 2)
    assert result.manifest.cost_usd == pytest.approx(2 * cost)


def test_a_cost_limit_without_a_known_cost_is_refused_before_any_call(serve, outputs):
    server = serve(shopkeeper)
    with pytest.raises(simlib.InputError, match=r"limits\.cost_usd.*model\.prices"):
        run(model=server.model(), limits={"cost_usd": 1})
    assert not server.requests
    assert not outputs.exists()


@pytest.mark.parametrize("how", ["hangs", "drops"])
def test_attempts_that_may_have_been_billed_count_toward_the_limits(serve, api, how):
    def respond(request):
        time.sleep(0.3 if how == "hangs" else 0)
        return Raw(body=None)

    server = serve(respond)
    model = server.model(prices=PRICES, timeout_seconds=0.1, max_tokens=1000)
    paused = run(memory=NO_VECTORS, model=model, limits={"cost_usd": 0.04})
    assert (paused.end_reason, len(server.requests)) == ("cost_limit", 3)
    presumed = paused.sql("select sum(presumed_tokens)::int, sum(presumed_cost_usd) from failed_attempts").row(0)
    assert presumed == (paused.manifest.total_tokens, pytest.approx(paused.manifest.cost_usd))
    assert (resume(paused).end_reason, len(server.requests)) == ("cost_limit", 3)


@pytest.mark.parametrize("pricing", [{"reports_cost": True}, {"prices": {"input": 0, "output": 100}}])
@pytest.mark.parametrize("where", ["run", "sweep"])
@pytest.mark.parametrize("each", [1, 0.04])
def test_many_calls_at_once_pass_a_cost_limit_by_one_call_at_most(serve, where, pricing, each):
    def respond(request):
        time.sleep(0.05)
        reply = (faithful_trader if where == "run" else shopkeeper)(request)
        bill = {"cost": each} if "reports_cost" in pricing else {"completion_tokens": int(each * 10_000)}
        return Raw(200, completion(reply, request, **bill))

    server = serve(respond)
    if where == "run":
        world = {"buyers": 16, "sellers": 16, "deals_per_day": 64}
        run("market", world=world, model=server.model(**pricing), limits={"cost_usd": 0.5}, concurrency=16)
    else:
        run_sweep(vending(server, model=pricing, seeds=list(range(16)), budget={"cost_usd": 0.5}))
    # A long prompt is priced at the mean rate so far, which can stop a run a call or two early.
    assert 0.5 - 3 * each <= len(server.requests) * each <= 0.5 + each


def test_far_from_a_cost_limit_calls_go_at_once(serve):
    crowd = Crowd(faithful_trader)

    def respond(request):
        return Raw(200, completion(crowd(request), request, cost=0.001))

    world = {"buyers": 8, "sellers": 8, "deals_per_day": 16}
    run("market", days=1, world=world, model=serve(respond).model(reports_cost=True), limits={"cost_usd": 50})
    assert crowd.most > 2


def test_another_model_never_keeps_the_prices(serve):
    server = serve(shopkeeper)
    grid = {"model.name": ["test-model", "dearer"]}
    assert run_sweep(vending(server, model={"prices": PRICES}, grid=grid)).runs["cost_usd"].is_null().to_list() == [
        False,
        True,
    ]
    with pytest.raises(simlib.InputError, match="cost of dearer is unknown"):
        run_sweep(vending(server, model={"prices": PRICES}, grid=grid, budget={"cost_usd": 1}))
    assert (
        simlib.estimate(
            {"study": "vending", "model": server.model(prices=PRICES)}, days=1, **{"model.name": "dearer"}
        ).cost_usd
        is None
    )


def curious(request):
    """Plausible play: it looks at everything each morning, one call at a time, and thinks before each."""
    since_report = next(n for n, m in enumerate(request["messages"][::-1]) if m["role"] in ("user", "system")) // 2
    looks = ["read_email", "get_money_balance", "get_storage_inventory", "get_machine_inventory", "read_scratchpad"] * 2
    tool = [*looks, "wait_for_next_day"][min(since_report, len(looks))]
    return Raw(200, completion(calls(call(tool)) | {"content": "Let me check. " * 20}, request, completion_tokens=400))


@pytest.mark.parametrize("respond", [curious, shopkeeper])
def test_the_estimates_range_holds_plausible_play_and_narrows_to_a_runs_own_rate(serve, respond):
    params = {"study": "vending", "days": 60, "memory": NO_VECTORS, "model": serve(respond).model(prices=PRICES)}
    before, whole = simlib.estimate(params), simlib.run(params, progress=False).manifest
    assert whole.total_tokens < before.high.tokens
    assert whole.cost_usd < before.high.uncached_cost_usd

    paused = simlib.run(params, progress=False, limits={"tokens": whole.total_tokens // 8})
    rest = simlib.estimate(paused)
    assert rest.tokens < whole.total_tokens - paused.manifest.total_tokens < rest.high.tokens
    assert rest.high.tokens / rest.tokens < before.high.tokens / before.tokens / 2
    assert f"simlib resume {paused.run_id} --estimate" in repr(paused)
    assert "would pause at limits.tokens" in command("resume", paused.run_id, "--estimate").stdout
    assert "pause" not in command("resume", paused.run_id, "--estimate", "--set", "limits.tokens=null").stdout


def test_the_estimate_says_that_the_default_limit_falls_inside_a_years_range():
    assert "limits.tokens (50,000,000) falls inside this range" in repr(simlib.estimate(model={"name": "m"}))


def test_the_estimate_is_near_a_real_bill_and_calls_nothing(serve):
    server = serve(faithful_trader)
    params = {"study": "market", "days": 3, "model": server.model(prices=PRICES)}
    estimate = simlib.estimate(params)
    assert not server.requests
    real = simlib.run(params, progress=False)
    assert estimate.calls == real.sql("select count(*) from model_calls where not failed").item()
    assert estimate.input_tokens == pytest.approx(real.table("model_calls")["context_tokens"].sum(), rel=0.2)
    assert 0 < estimate.cost_usd < estimate.uncached_cost_usd
    assert "Assumptions" in repr(estimate)


@pytest.mark.parametrize("preset", sorted(Path("params").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_preset_can_be_estimated(preset):
    assert simlib.estimate(preset, days=4, model={"name": "m"}).calls > 5


def test_the_estimate_needs_no_key_and_warns_of_the_token_limit():
    estimate = simlib.estimate(days=30, model={"name": "no-such-model"}, limits={"tokens": 1000})
    assert estimate.cost_usd is None
    assert "would pause at limits.tokens" in repr(estimate)
