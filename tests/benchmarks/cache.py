"""The share of input that is read from the cache, by the rules that each provider documents."""

import tempfile

import simlib
from tests.support.responders import shopkeeper, thinking
from tests.support.rules import Cache
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer
from tests.support.traders import faithful_trader

MODELS = (("chat", "gpt-6-test"), ("responses", "gpt-6-test"), ("anthropic", "claude-test"))
ARMS_WITH_OWN_HISTORIES = ("isolated", "private_db", "ledger")


def wordy_shopkeeper(request):
    return shopkeeper(request) | {"content": "Let me think about what the business needs now. " * 5}


def share(respond, api, name, **params):
    server = ModelServer(thinking(respond), keep_requests=False)
    server.cache = Cache()
    with tempfile.TemporaryDirectory() as outputs:
        model, limits = server.model(api=api, name=name), {"tokens": None}
        run = simlib.run(params, model=model, limits=limits, outputs=outputs, progress=False)
        assert run.end_reason == "completed", run
        read = run.sql("select sum(cached_tokens) / sum(prompt_tokens) from model_calls").item()
    server.close()
    return read


def measure():
    year = {"study": "vending", "memory": NO_VECTORS, "world": {"daily_fee": 0}}
    cases = {"a vending year": (wordy_shopkeeper, year)}
    for arm in ARMS_WITH_OWN_HISTORIES:
        cases[f"a 30-day market, {arm}"] = faithful_trader, {"study": "market", "world": {"arm": arm}}
    for title, (respond, params) in cases.items():
        shares = [f"{share(respond, api, name, **params):.1%} on {api}" for api, name in MODELS]
        yield f"Input read from the cache in {title}", ", ".join(shares), "95%"
