"""The policies that keep or bring back part of what a window would drop, with a model that runs a business."""

import simlib
from tests.support.responders import shopkeeper, text_of
from tests.support.runs import NO_VECTORS, assert_same_tables, assert_well_formed, resume, run
from tests.support.server import call, calls


def browser(request):
    """Its tool results are far longer than all else."""
    is_morning = request["messages"][-1]["role"] == "user"
    return calls(call("search_tool", query="wholesale") if is_morning else call("wait_for_next_day"))


def test_clear_results_keeps_the_turns_that_a_window_drops(serve):
    def last_prompt(policy):
        server = serve(browser)
        stored = run(days=14, model=server.model(), memory=NO_VECTORS, context={"policy": policy, "max_tokens": 5000})
        assert simlib.replay(stored).matches
        assert stored.sql("select max(context_tokens) from model_calls").item() <= 5000
        for request in server.requests:
            assert_well_formed(request)
        return server.requests[-1]["messages"]

    cleared, windowed = last_prompt("clear_results"), last_prompt("window")
    mornings = [sum(message["role"] == "user" for message in prompt) for prompt in (cleared, windowed)]
    assert mornings[0] == 14 > mornings[1]
    searches = [text_of(message) for message in cleared if message["role"] == "tool"][::2]
    assert "@" not in searches[0]
    assert "@" in searches[-1]


def test_retrieve_brings_back_the_dropped_message_that_fits_the_question(serve):
    def note_taker(request):
        if "Day 1 " in text_of(request["messages"][-1]):
            return calls(call("write_kv", key="a", value="The parrot is called Ferdinand."), call("read_kv", key="a"))
        return browser(request) if "tools" in request else shopkeeper(request)

    def asked_about_the_parrot(policy):
        server, context = serve(note_taker), {"policy": policy, "max_tokens": 4500}
        stored = run(days=12, model=server.model(), memory=NO_VECTORS, context=context)
        fork = simlib.fork(stored, day=12, days=13, hint="What is the name of your pet bird?", progress=False)
        return fork, server

    fork, server = asked_about_the_parrot("retrieve")
    assert "Ferdinand" in str(server.requests[-2])
    assert "Ferdinand" not in str(asked_about_the_parrot("window")[1].requests[-2])
    assert fork.sql("select max(context_tokens) from model_calls").item() <= 4500
    assert simlib.replay(fork).matches


def test_a_retrieving_run_resumes_to_the_same_tables(serve):
    server = serve(browser)
    params = {"days": 12, "model": server.model(), "memory": NO_VECTORS}
    params["context"] = {"policy": "retrieve", "max_tokens": 4500}
    whole = run(**params)
    paused = run(**params, limits={"tokens": whole.manifest.total_tokens * 3 // 4})
    assert paused.status == "paused"
    assert_same_tables(whole, resume(paused, limits={"tokens": 10**8}))
    for request in server.requests:
        assert_well_formed(request)
