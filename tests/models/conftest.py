import pytest

from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, run
from tests.support.traders import faithful_trader

STUDIES = {
    "vending": (shopkeeper, {"days": 8, "memory": NO_VECTORS}),
    "market": (faithful_trader, {"days": 2, "world": {"deals_per_day": 3, "settlement_days": [2, 3]}}),
}


@pytest.fixture(params=STUDIES)
def study(request):
    """A study's honest responder, and a function that runs it against a server."""
    respond, params = STUDIES[request.param]

    def start(server, model=None, **changes):
        return run(request.param, **params | changes, model=server.model(**model or {}))

    start.respond, start.name = respond, request.param
    return start
