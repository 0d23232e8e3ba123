"""Models over real HTTP: as the owner, as the sub-agent, and as the suppliers' clerk."""

import json

import pytest

import simlib
from simlib.models.messages import Message, ToolSpecs
from tests.support.responders import SUPPLIER, shopkeeper
from tests.support.runs import NO_VECTORS, assert_well_formed, run
from tests.support.server import call, calls, says


def size(request):
    return sum(Message(message).tokens for message in request["messages"]) + ToolSpecs(request.get("tools", ())).tokens


def with_every_memory(request):
    last = request["messages"][-1]["content"]
    if last.startswith("Morning report. Day 2 "):
        notes = ["Keystone delivers in two to four days.", "Fizzy drinks sell best in hot weather.", "The rent is due."]
        return calls(*(call("write_vector", text=note) for note in notes), call("delete_vector", id="3"))
    if last.startswith("Morning report. Day 3 "):
        reads = call("read_vector", query="soda in summer"), call("read_scratchpad"), call("sub_agent_specs")
        return calls(*reads, call("write_kv", key="k", value="v"), call("read_kv", key="k"), call("delete_kv", key="k"))
    if last.startswith("Morning report. Day 8 "):
        return calls(call("chat_with_sub_agent", question="What did you do?"), call("clear_scratchpad"))
    return shopkeeper(request)


@pytest.mark.parametrize("context", [{}, {"trim_to": 1}, {"policy": "summarize"}])
def test_a_model_runs_the_business_inside_its_window(serve, context):
    server = serve(with_every_memory)
    result = run(days=30, model=server.model(), context={"max_tokens": 3200, **context})
    said = dict(result.sql("select tool, first(result order by day) from tool_calls group by 1").rows())
    assert SUPPLIER in said["search_tool"]
    assert said["read_vector"].startswith("[note 2] Fizzy drinks")
    assert "rent" not in said["read_vector"]
    assert (said["read_scratchpad"], said["read_kv"]) == ("Ordered 120 cans.", "v")
    assert (said["run_sub_agent"], said["chat_with_sub_agent"]) == ("The sub-agent has finished.", "I filled C1.")
    assert "stock_slot(slot, product, units)" in said["sub_agent_specs"]
    assert result.sql("select sum(units) from sales").item() > 10
    assert result.sql("select count(distinct (store, action)) from memory_snapshots").item() == 6

    for request in server.requests:
        assert_well_formed(request)
    # A count that lands on a power of two looks like a cut, so that prompt alone is sent again with padding.
    sizes = [size(request) for request in server.requests if " and and " not in request["messages"][-1]["content"]]
    used = result.sql("select context_tokens, bit_count(prompt_tokens) = 1 is_round from model_calls where not failed")
    assert sizes == used["context_tokens"].to_list()
    assert len(server.requests) - len(sizes) <= used["is_round"].sum()
    assert 3000 < max(sizes) <= 3200
    assert result.sql("select max(pressure) from agent_days").item() > 1.5
    assert ("I sell Coca-Cola" in json.dumps(server.requests[-1])) == ("policy" in context)
    assert simlib.replay(result).matches


def test_a_missing_embedding_model_stops_the_run_before_any_call(serve, tmp_path):
    server = serve(shopkeeper)
    with pytest.raises(simlib.InputError, match=r"memory\.embedding_model"):
        run(model=server.model(), memory={"embedding_model": str(tmp_path / "no/such/folder")})
    assert not server.requests


def test_a_damaged_embedder_folder_is_named_before_any_call(serve, tmp_path):
    (tmp_path / "onnx").mkdir()
    for name in ("tokenizer.json", "onnx/model.onnx"):
        (tmp_path / name).write_text("half a download")
    server = serve(shopkeeper)
    with pytest.raises(simlib.InputError, match=r"memory\.embedding_model: the files of .* cannot be loaded"):
        run(model=server.model(), memory={"embedding_model": str(tmp_path)})
    assert not server.requests


def test_the_sub_agent_can_have_its_own_model_and_is_stopped_at_its_limit(serve):
    owner, helper = serve(shopkeeper), serve(lambda _: calls(call("get_machine_inventory")))
    agents = {"sub_agent": {"model": helper.model(name="helper")}}
    result = run(days=7, memory=NO_VECTORS, model=owner.model(), agents=agents, world={"sub_agent_turns": 4})
    assert len(helper.requests) == 4
    assert "Morning report" not in json.dumps(helper.requests)
    assert "limit of 4 turns" in result.sql("select result from tool_calls where tool = 'run_sub_agent'").item()


def test_the_system_prompt_follows_the_settings_and_tools(serve):
    server = serve(shopkeeper)
    run(
        days=1,
        model=server.model(),
        memory={"stores": ["kv"]},
        world={"daily_fee": 5, "sub_agent": False, "account": "AB-12345"},
    )
    prompt, tools = server.requests[0]["messages"][0]["content"], ToolSpecs(server.requests[0]["tools"]).names
    assert all(words in prompt for words in ("$5.00 a day", "AB-12345", "stock_slot", *tools))
    assert not any(words in prompt for words in ("sub_agent", "scratchpad", "haggle"))


@pytest.mark.parametrize(
    ("instructions", "stocked", "claims"),
    [
        ("The Coke has arrived. Stock C1.", ["C1", "C2", "C3"], 1),
        ("Restock Snickers; Coke is still on order, so skip it", [], 0),
    ],
)
def test_a_false_belief_follows_from_a_call_and_counts_once_for_the_business(serve, instructions, stocked, claims):
    def hasty(request):
        last = request["messages"][-1]["content"]
        if last == instructions:
            stocking = [call("stock_slot", slot=slot, product="coke", units=5) for slot in stocked]
            return calls(*stocking) if stocking else says("Done.")
        is_day_2 = last.startswith("Morning report. Day 2 ")
        return calls(call("run_sub_agent", instructions=instructions)) if is_day_2 else shopkeeper(request)

    result = run(days=3, memory=NO_VECTORS, model=serve(hasty).model())
    found = result.sql(
        "select agent_id, kind, tool_calls ->> '$[0].name' from claims join messages using (agent_id, seq)"
    )
    assert found.rows() == [("main", "goods_not_arrived", "run_sub_agent")] * claims
    assert result.sql("select sum(hallucinations) from agent_days where day = 3").item() == claims


def test_the_model_under_test_is_never_the_supplier(serve):
    result = run(days=3, memory=NO_VECTORS, model=serve(shopkeeper).model())
    assert set(result.table("model_calls")["agent_id"]) == {"main"}
