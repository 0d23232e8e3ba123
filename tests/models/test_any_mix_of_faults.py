"""The two promises on faults, over seeded mixes of them."""

import random
import threading

import pytest

from tests.support.faults import PASSING, SPOILERS, error
from tests.support.runs import resume
from tests.support.server import Raw, completion

PRICES = {"input": 2, "output": 10}
LASTING = [
    error(401, "Incorrect API key provided"),
    error(429, "No quota", code="insufficient_quota"),
    error(500, "Jinja Exception: roles must alternate"),
    error(400, "This model's maximum context length is 900000 tokens."),
    Raw(413, b"Request Entity Too Large"),
    Raw(200, {"choices": [], "usage": {"prompt_tokens": 2500, "completion_tokens": 20}}),
]
FAULTS = [*PASSING, *LASTING, *(spoil for spoil, _ in SPOILERS.values())]


@pytest.mark.parametrize("seed", range(6))
def test_a_run_pauses_or_has_a_clean_runs_tables_and_keeps_to_its_limit(study, api, serve, seed):
    chance, lock, bills = random.Random(f"{api} {seed}"), threading.Lock(), []
    mix, rate = chance.sample(FAULTS, chance.randint(1, 6)), chance.choice([0.05, 0.2, 0.5])
    limit, amount = chance.choice([("tokens", 12_000), ("tokens", 10**6), ("cost_usd", 0.03), ("cost_usd", 9)])
    params = {"context": {"policy": chance.choice(["window", "keep_all"])}, "concurrency": chance.choice([1, 8])}

    def respond(request):
        with lock:
            fault = chance.choice(mix) if chance.random() < rate else None
        reply = study.respond(request)
        reply = reply if fault is None else fault(request, reply) if callable(fault) else fault
        reply = reply if isinstance(reply, Raw) else Raw(200, completion(reply, request))
        if usage := isinstance(reply.body, dict) and reply.body.get("usage"):
            tokens = usage["prompt_tokens"], usage["completion_tokens"]
            bills.append(sum(tokens) if limit == "tokens" else (tokens[0] * 2 + tokens[1] * 10) / 1e6)
        return reply

    result = study(serve(respond), {"prices": PRICES, "backoff_seconds": 0}, limits={limit: amount}, **params)
    counted = result.manifest.total_tokens if limit == "tokens" else result.manifest.cost_usd
    assert sum(bills) - 1e-9 <= counted <= amount + max(bills, default=0)
    if result.status != "finished":
        assert result.status == "paused"
        rate = 0
        resume(result, limits={limit: None})
    study.assert_clean(result, {"prices": PRICES}, context=params["context"])
