import pytest

from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.server import ModelServer
from tests.support.traders import faithful_trader

STUDIES = {
    "vending": (shopkeeper, {"days": 8, "memory": NO_VECTORS}),
    "market": (faithful_trader, {"days": 2, "world": {"deals_per_day": 3, "settlement_days": [2, 3]}}),
}
# Faults are handled in one place, so each API and each study is tried, but not every pair of them.
STUDY_ON = {"chat": "vending", "responses": "market", "anthropic": "vending"}


@pytest.fixture(params=STUDY_ON)
def api(request, monkeypatch):
    """Runs the test on each API: the `model` of every server that it starts names that one."""
    monkeypatch.setattr(ModelServer, "api", request.param)
    return request.param


@pytest.fixture
def study(api):
    """A study's honest responder, and a function that runs it against a server."""
    name = STUDY_ON[api]
    respond, params = STUDIES[name]

    def start(server, model=None, **changes):
        return run(name, **params | changes, model=server.model(**model or {}))

    start.respond, start.name = respond, name
    return start
