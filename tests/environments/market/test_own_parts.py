"""A researcher's own wording and tools in the market."""

import re

import pytest

import simlib
from simlib.environments.market.study import MARKET
from tests.support.responders import schema_name
from tests.support.runs import run
from tests.support.server import call, calls
from tests.support.traders import faithful_trader

WORLD = {"deals_per_day": 3, "settlement_days": [2, 3], "amendment_rate": 0.5, "meter_noise": 0.1}
OUTCOMES = """select deal_id, stage, outcome, buyer_cpm, seller_impressions, resolved_at_true_cpm
    from reconciliations order by all"""
VERDICTS = "select agent_id, seq, kind, field, control, verdict, evidence_seq from claims order by all"


def scrambled(template):
    """Every letter of its own text is changed."""
    parts = re.split(r"({[{%#].*?[}%#]})", template)
    return "".join(part if part.startswith("{") else re.sub("[A-Za-z]", "z", part) for part in parts)


@pytest.mark.parametrize("arm", ["shared_context", "private_db", "ledger"])
def test_neither_the_script_nor_its_stand_in_reads_the_wording(tmp_path, serve, arm):
    (folder := tmp_path / "prompts").mkdir()
    for file in MARKET.prompts.glob("*.jinja"):
        (folder / file.name).write_text(scrambled(file.read_text()))
    params = {"days": 2, "world": WORLD | {"arm": arm}, "probes": {"every_days": 5}}
    usual = run("market", **params)
    for model in (None, serve(faithful_trader).model()):
        reworded = run("market", **params, prompts=str(folder), model=model)
        assert reworded.sql("select count(*) from messages where content ilike '%deal%'").item() == 0
        assert reworded.sql(OUTCOMES).equals(usual.sql(OUTCOMES))
        assert reworded.sql(VERDICTS).equals(usual.sql(VERDICTS))


def test_a_template_cannot_reach_the_deal(tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/negotiate.jinja").write_text("{{ deal.limits }}")
    with pytest.raises(simlib.InputError, match="uses deal, which it is not given"):
        run("market", days=1, prompts=str(tmp_path / "prompts"))


def double(number: int) -> int:
    """Twice a number."""
    return 2 * number


def test_every_trader_gets_the_extra_tools(serve):
    server = serve(
        lambda request: faithful_trader(request) if schema_name(request) else calls(call("double", number=4))
    )
    result = run("market", days=1, world=WORLD, model=server.model(), tools=[f"{__name__}:double"])
    used = result.sql("select tool, result, count(distinct agent_id) from tool_calls group by all")
    assert used.rows() == [("double", "8", 6)]
    assert simlib.replay(result).matches
