"""`simlib check`, against healthy endpoints and against each way of failing."""

import json

import pytest
from typer.testing import CliRunner

import simlib
from simlib.cli import app
from tests.support import rules
from tests.support.faults import emptied_by, error, unparsed
from tests.support.responders import schema_name
from tests.support.server import Raw, call, calls, completion, says

NAMES = {"chat": "claude-test", "responses": "gpt-6-test", "anthropic": "claude-test"}
PRICES = {"input": 2, "output": 10}
KEY = "sk-storeroom-0123456789abcdef"


def obliging(request):
    last = request["messages"][-1]
    if schema_name(request):
        return says({"shelf": "C", "crates": 12})
    if last["role"] == "tool":
        return says(last["content"])
    return calls(call("count_crates", "call_1", shelf="B")) if "tools" in request else says("OK")


def check(server, model=None, **params):
    return simlib.check({"study": "vending", "model": server.model(**model or {}), **params}, progress=False)


def not_ok(result):
    return {name: status for tried in result.models for name, status, _ in tried.findings if status != "ok"}


def test_a_healthy_model_passes_in_a_few_calls_and_no_run_is_stored(serve, api, outputs):
    server = serve(obliging)
    server.cache, counter = rules.Cache(), rules.Cache()
    result = check(server, {"name": NAMES[api], "prices": PRICES})
    assert (result.passed, not_ok(result)) == (True, {})
    bills = [counter.count(body)[0] for body in server.bodies]
    assert len(bills) == 6
    assert 4096 < bills[-2] < 8192
    [tried] = result.models
    assert tried.tokens == sum(bills) + 6 * 20
    assert tried.cost_usd == pytest.approx((sum(bills) * 2 + 6 * 20 * 10) / 1e6)
    assert f"Spent {tried.tokens:,} tokens and ${tried.cost_usd:.4f}." in repr(result)
    assert not outputs.exists()


def when(applies, fault):
    def respond(request):
        if not applies(request):
            return obliging(request)
        return fault(request, obliging(request)) if callable(fault) else fault

    return respond


def always(request):
    return True


def has_tools(request):
    return "tools" in request


def has_a_result(request):
    return request["messages"][-1]["role"] == "tool"


def is_long(request):
    return len(json.dumps(request)) > 10_000


def uncounted(request, reply):
    return Raw(200, completion(reply, request, prompt_tokens=0, completion_tokens=0))


FAILURES = {
    "no key": (always, error(401, "Missing key"), {}, "key", "model.api_key_env"),
    "no such model": (always, error(404, "No such model"), {}, "key", "model.name"),
    "forbidden": (always, error(403, "Not for you"), {}, "key", "model.name"),
    "down": (always, error(503, "Busy", {"Retry-After": "120"}), {}, "key", "model.retry_seconds"),
    "setting": (always, error(400, "temperature is not supported"), {"temperature": 1}, "key", "model.temperature"),
    "cap": (always, emptied_by("length"), {"max_tokens": 16}, "key", "model.max_tokens"),
    "talks": (has_tools, says("I would rather not."), {}, "tool call", "model.name"),
    "no parser": (has_tools, unparsed('<tool_call>{"name": "NAME"}</tool_call>'), {}, "tool call", "--jinja"),
    "result dropped": (has_a_result, says("I saw nothing."), {}, "tool result", "chat template"),
    "result refused": (has_a_result, error(500, "Jinja Exception"), {}, "tool result", "--chat-template"),
    "schema refused": (schema_name, error(400, "json_schema is refused"), {}, "typed answer", "model.structured_mode"),
    "prose": (schema_name, says("Twelve."), {}, "typed answer", "model.structured_mode"),
    "no usage": (always, uncounted, {"stream": True}, "usage", "model.stream=false"),
    "no cost": (always, lambda _, reply: reply, {"reports_cost": True}, "usage", "model.prices"),
    "short context": (is_long, error(400, "prompt is too long"), {}, "cache", "context.max_tokens"),
}


@pytest.mark.parametrize(("applies", "fault", "model", "failed", "remedy"), FAILURES.values(), ids=FAILURES)
def test_each_failure_is_laid_at_its_own_check_with_a_remedy(serve, api, applies, fault, model, failed, remedy):
    result = check(serve(when(applies, fault)), model)
    [finding] = [finding for finding in result.models[0].findings if finding.status == "failed"]
    assert (result.passed, finding.check) == (False, failed)
    assert remedy in finding.detail
    assert "resume" not in finding.detail.lower()


@pytest.mark.parametrize(
    ("model", "window", "status", "remedy"),
    [
        ({}, 30_000, "note", "Many servers have none"),
        ({"name": "claude-test"}, 30_000, "failed", "model.api=anthropic"),
        ({"name": "claude-test", "cache_markers": False}, 30_000, "failed", "model.cache_markers=true"),
        ({"name": "gpt-6-test", "api": "responses"}, 30_000, "failed", "model.base_url"),
        ({"name": "claude-test"}, 4000, "note", "context.max_tokens"),
    ],
)
def test_a_missing_cache_fails_only_where_one_is_due(serve, model, window, status, remedy):
    result = check(serve(obliging), model, context={"max_tokens": window})
    assert (not_ok(result), result.passed) == ({"cache": status}, status == "note")
    assert remedy in result.models[0].findings[-1].detail


def test_the_command_names_the_agents_own_setting_and_never_the_key(serve, api, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    good, bad = serve(obliging), serve(lambda _: error(400, f"temperature is not supported for {KEY}"))
    words = ["check", "params/market.yaml", "--set", f"model={json.dumps(good.model(api_key_env='LAB_KEY'))}"]
    assert CliRunner().invoke(app, words).exit_code == 0
    seller = json.dumps(bad.model(api_key_env="LAB_KEY", temperature=1))
    done = CliRunner().invoke(app, [*words, "--set", f"agents.seller.model={seller}"])
    assert done.exit_code == 1
    assert "Set agents.seller.model.temperature=null" in done.output
    assert KEY in str(bad.headers)
    assert KEY not in done.output


def test_a_sweep_has_each_distinct_model_tried_once(serve, tmp_path, outputs):
    server, file = serve(obliging), tmp_path / "sweep.yaml"
    grid = {"model.name": ["one", "two"], "world.daily_fee": [2, 5]}
    file.write_text(json.dumps({"base": {"study": "vending", "model": server.model()}, "grid": grid}))
    result = simlib.check(file, progress=False, **{"model.temperature": 0})
    assert [tried.model.name for tried in result.models] == ["one", "two"]
    assert {body["temperature"] for body in server.bodies} == {0}
    assert not outputs.exists()


def test_what_would_stop_a_run_stops_the_check_before_any_call(serve):
    server = serve(obliging)
    with pytest.raises(simlib.InputError, match="no model to check"):
        simlib.check("params/vending.yaml")
    with pytest.raises(simlib.InputError, match="NO_SUCH_KEY is not set"):
        check(server, {"api_key_env": "NO_SUCH_KEY"})
    with pytest.raises(simlib.InputError, match=r"model\.prices"):
        check(server, limits={"cost_usd": 1})
    assert server.bodies == []
