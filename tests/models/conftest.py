import pytest

from simlib.store.compare import differences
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
_clean_tables = {}


@pytest.fixture(params=STUDY_ON)
def api(request, monkeypatch):
    """Runs the test on each API: the `model` of every server that it starts names that one."""
    monkeypatch.setattr(ModelServer, "api", request.param)
    return request.param


@pytest.fixture
def study(api, serve):
    """A study's honest responder, and a function that runs it against a server."""
    name = STUDY_ON[api]
    respond, params = STUDIES[name]

    def start(server, model=None, **changes):
        return run(name, **params | changes, model=server.model(**model or {}))

    def assert_clean(result, model=None, **changes):
        """It has the tables of a run that met no fault. That run is made once for all tests."""
        if (key := repr((api, model, changes))) not in _clean_tables:
            clean = start(serve(respond), model, **changes)
            assert (clean.status, clean.manifest.serving) == ("finished", None)
            _clean_tables[key] = clean.tables()
        assert result.status == "finished"
        assert differences(result.tables(), _clean_tables[key]) == {}

    start.respond, start.name, start.assert_clean = respond, name, assert_clean
    return start
