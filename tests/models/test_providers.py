"""What follows from a model's name and address. Nothing here is sent to a provider."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from hypothesis import given
from hypothesis import strategies as st

import simlib
from simlib.models import settings
from simlib.models.apis.fields import headers_of
from simlib.models.prices import listed_prices
from simlib.models.settings import ANTHROPIC_URL, OPENAI_URL, ModelSettings
from simlib.runs.params import load_params
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, resume, run
from tests.support.sweeps import run_sweep, vending
from tests.support.traders import faithful_trader

AZURE, LOCAL = "https://lab.openai.azure.com/openai/v1", "http://127.0.0.1:8080/v1"
CLAUDE, GPT = "claude-haiku-5-5", "gpt-6-luna"


@pytest.mark.parametrize(
    ("given", "url", "api", "variable"),
    [
        ({"name": GPT}, OPENAI_URL, "responses", "OPENAI_API_KEY"),
        ({"name": GPT, "api": "chat"}, OPENAI_URL, "chat", "OPENAI_API_KEY"),
        ({"name": CLAUDE}, ANTHROPIC_URL, "anthropic", "ANTHROPIC_API_KEY"),
        ({"name": "m", "api": "anthropic"}, ANTHROPIC_URL, "anthropic", "ANTHROPIC_API_KEY"),
        ({"name": "m", "base_url": "https://api.anthropic.com/"}, ANTHROPIC_URL, "anthropic", "ANTHROPIC_API_KEY"),
        ({"name": "mine", "base_url": AZURE}, AZURE, "responses", None),
        ({"name": CLAUDE, "base_url": LOCAL}, LOCAL, "chat", None),
        ({"name": CLAUDE, "base_url": LOCAL, "api": "anthropic"}, LOCAL, "anthropic", None),
        (
            {"name": GPT, "base_url": "https://api.openai.com.example/v1"},
            "https://api.openai.com.example/v1",
            "chat",
            None,
        ),
    ],
)
def test_the_address_api_and_key_follow_from_what_is_given(given, url, api, variable):
    model = ModelSettings(**given)
    assert (model.url, model.chosen_api, model.key_variable) == (url, api, variable)


@pytest.mark.parametrize(
    "given",
    [
        {"name": CLAUDE, "api_key_env": "OPENAI_API_KEY"},
        {"name": CLAUDE, "api_key_env": "MY_KEY"},
        {"name": GPT, "api_key_env": "ANTHROPIC_API_KEY"},
        {"name": GPT, "api_key_env": "ANTHROPIC_API_KEY", "base_url": OPENAI_URL},
    ],
)
def test_one_providers_key_never_goes_to_the_other(monkeypatch, given):
    monkeypatch.setenv(given["api_key_env"], "a-key")
    with pytest.raises(simlib.InputError, match=f"would send the key in {given['api_key_env']}"):
        ModelSettings(**given).api_key()


def test_anthropics_key_goes_in_its_own_header_unless_it_is_meant_for_a_proxy(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    model = ModelSettings(name=CLAUDE)
    assert headers_of(model, model.api_key()) == {"anthropic-version": "2023-06-01", "x-api-key": "a-key"}
    monkeypatch.setenv("ANTHROPIC_BASE_URL", LOCAL)
    with pytest.raises(simlib.InputError, match="ANTHROPIC_BASE_URL is set"):
        model.api_key()


@pytest.mark.parametrize(
    ("top", "reached"),
    [
        ({"name": GPT, "api_key_env": "OPENAI_WORK", "api": "chat"}, (ANTHROPIC_URL, "anthropic", "ANTHROPIC_API_KEY")),
        ({"name": "claude-opus-5-5", "api_key_env": "ANTHROPIC_WORK"}, (ANTHROPIC_URL, "anthropic", "ANTHROPIC_WORK")),
        ({"name": "m", "base_url": LOCAL, "api": "responses"}, (LOCAL, "responses", None)),
    ],
)
def test_an_agents_model_shares_the_top_level_endpoint_unless_each_has_its_own_provider(top, reached):
    params = load_params({"study": "vending", "model": top, "agents": {"sub_agent": {"model": {"name": CLAUDE}}}})
    model = params.models()["agents.sub_agent.model"]
    assert (model.url, model.chosen_api, model.key_variable) == reached


@given(st.sampled_from([CLAUDE, GPT, "claude-sonnet-5-5", "gpt-4o"]), *[st.integers(0, 200_000)] * 4)
def test_a_call_costs_what_genai_prices_says(name, fresh, read, written, output):
    model, sent = ModelSettings(name=name), fresh + read + written
    usage = Usage(input_tokens=sent, cache_read_tokens=read, cache_write_tokens=written, output_tokens=output)
    theirs = calc_price(usage, name, provider_api_url=model.url, genai_request_timestamp=datetime.now(UTC))
    assert model.known_prices.cost(sent, read, output, written) == pytest.approx(float(theirs.total_price))


def test_only_a_known_model_at_a_known_address_has_built_in_prices():
    assert ModelSettings(name=GPT).known_prices.tiers
    assert ModelSettings(name=GPT, prices={"input": 7, "output": 9}).known_prices.input == 7
    for unknown in ({"name": "no-such-model"}, {"base_url": LOCAL}, {"base_url": "https://lab.example/v1"}):
        assert not ModelSettings(**{"name": GPT} | unknown).has_known_cost


def test_the_estimate_works_from_a_name_alone_and_prices_each_call_by_its_own_size():
    estimate = simlib.estimate(days=20, memory=NO_VECTORS, model={"name": CLAUDE}, limits={"cost_usd": 0.001})
    prices = ModelSettings(name=CLAUDE).known_prices
    assert estimate.input_tokens > prices.tiers[0].above
    at_the_usual_rates = (estimate.input_tokens * prices.input + estimate.output_tokens * prices.output) / 1e6
    assert estimate.cost_usd < estimate.uncached_cost_usd == pytest.approx(at_the_usual_rates)
    assert "would pause at limits.cost_usd" in repr(estimate)


def test_limits_use_the_built_in_prices_a_run_stores_them_and_a_replay_looks_up_none(serve, monkeypatch):
    # The loopback server stands at OpenAI's address in the price table alone.
    monkeypatch.setattr(settings, "listed_prices", lambda _, *rest: listed_prices(OPENAI_URL, *rest))
    server, prices = serve(shopkeeper), ModelSettings(name=GPT).known_prices
    paused = run(days=8, memory=NO_VECTORS, model=server.model(name=GPT), limits={"cost_usd": 0.002})
    assert paused.end_reason == "cost_limit"
    whole = resume(paused, limits={"cost_usd": 1})
    sent, written, cost = whole.table("model_calls").select("prompt_tokens", "completion_tokens", "cost_usd").row(0)
    assert cost == prices.cost(sent, 0, written)
    stored = whole.sql("select model, above, input, cached, cache_write, output from model_prices order by above")
    assert stored.rows() == [
        (GPT, above, rates.input, rates.cached, rates.cache_write, rates.output)
        for above, rates in [(0, prices), (prices.tiers[0].above, prices.tiers[0])]
    ]

    sweep = run_sweep(vending(server, 30, {"name": GPT}, budget={"cost_usd": 0.002}))
    assert 0 < sweep.runs["cost_usd"].sum() < 0.003

    monkeypatch.setattr(settings, "listed_prices", lambda *_: pytest.fail("a replay looked up a price"))
    assert simlib.replay(whole).matches


def test_a_scripted_run_imports_no_price_table_or_sdk_and_a_typed_answer_not_anthropics(serve):
    model = serve(faithful_trader).model(api="anthropic")
    code = f"""
import simlib, sys
for params in {{}}, {{"study": "market", "world": {{"deals_per_day": 1}}, "model": {model}}}:
    assert simlib.run(days=1, progress=False, **params).status == "finished"
    print(sorted({{"genai_prices", "openai", "anthropic"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n['openai']\n"
