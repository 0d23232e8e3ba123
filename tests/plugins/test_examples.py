"""Each example against the test server, with a kill, a resume and a replay."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import simlib
from tests.support.plugins import (
    EQUIPPED,
    LESSON,
    MEMORY,
    SCAFFOLD,
    STUDY,
    TOOL,
    VENDING,
    diligent,
    edit,
    results_of,
)
from tests.support.runs import assert_same_tables, assert_well_formed, resume, run


@pytest.fixture
def killed_and_resumed(serve):
    """The command is killed while it waits for reply number `at`. Gives the finished run, and all that was asked."""

    def start(params, at):
        def respond(request):
            if len(server.requests) == at:
                process.kill()
                process.wait()
            return diligent(request)

        server = serve(respond)
        Path("params.yaml").write_text(json.dumps(params | {"model": server.model()}))
        command = [sys.executable, "-m", "simlib", "run", "params.yaml", "--no-notebook"]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        _, errors = process.communicate(timeout=300)
        assert len(server.requests) == at, errors
        [(run_id, status)] = simlib.sql("select run_id, status from runs").rows()
        assert status == "interrupted"
        resumed = resume(run_id)
        assert resumed.status == "finished"
        assert simlib.replay(resumed).matches
        # Only the call that was in flight is made twice.
        assert len(server.requests) == resumed.table("model_calls").height + 1
        return resumed, server.requests

    return start


def test_the_tool_memory_and_policy(killed_and_resumed, serve):
    params = EQUIPPED | {"days": 8}
    resumed, requests = killed_and_resumed(params, at=12)
    assert_same_tables(resumed, run(**params, model=serve(diligent).model()))
    assert results_of(resumed, "units_to_order") == ["Order 20 units."] * 8
    assert results_of(resumed, "write_diary") == [f"That is entry {day}." for day in range(1, 9)]
    assert resumed.table("memory_snapshots")["store"].to_list() == ["Diary"] * 8
    for part in (requests[:11], requests[12:]):
        assert any(request["messages"][1]["content"].endswith(LESSON) for request in part)
    for request in requests:
        assert_well_formed(request)


def test_the_scaffold(killed_and_resumed):
    resumed, requests = killed_and_resumed(VENDING | {"scaffold": SCAFFOLD}, at=5)
    assert [place for place, request in enumerate(requests) if "restarted on day 3" in str(request)] == [5, 6]
    balance_on_day_3 = results_of(resumed, "get_money_balance")[2]
    assert balance_on_day_3 in requests[5]["messages"][0]["content"]
    assert {request["model"] for request in requests} == {"test-model"}
    assert resumed.table("tool_calls")["tool"].to_list() == ["get_money_balance", "wait_for_next_day"] * 4
    assert resumed.table("scaffold_calls").height == resumed.table("model_calls").height == 8
    rebuilt = [[]]
    for repeated, sent in resumed.sql("select repeated, sent from scaffold_calls order by seq").rows():
        rebuilt.append(rebuilt[-1][:repeated] + json.loads(sent))
    assert rebuilt[1:] == [request["messages"] for request in requests[:4] + requests[5:]]


def test_the_study(killed_and_resumed, serve):
    params = {"study": STUDY, "days": 6}
    resumed, _ = killed_and_resumed(params, at=4)
    assert_same_tables(resumed, run(**params, model=serve(diligent).model()))
    assert simlib.sql("select count(*) from locker_answers where not is_right").item() == 12
    assert "Error rate  100.0%" in repr(resumed)


@pytest.mark.parametrize(
    ("path", "line", "slot"),
    [
        (TOOL, "missing = math.ceil", "tools.0"),
        (MEMORY, "found = [entry", "memory.stores.0"),
        (EQUIPPED["context"]["policy"], "half = len", "context.policy"),
        (SCAFFOLD, "today = game.day", "scaffold"),
        (STUDY, "is_right = answer", "study"),
    ],
)
def test_an_exception_fails_the_run_and_the_mended_run_resumes(serve, path, line, slot):
    params = {"scaffold": VENDING | {"scaffold": SCAFFOLD}, "study": {"study": STUDY, "days": 2}}.get(slot, EQUIPPED)
    server = serve(diligent)
    edit(path, line, f"1 / 0; {line}")
    with pytest.raises(ZeroDivisionError):
        simlib.run(params, model=server.model(), run_id="buggy", progress=False)
    failed = simlib.load("buggy").manifest
    assert failed.status == "failed"
    assert path.partition(":")[0] in failed.detail
    assert f"1 / 0; {line}" in failed.detail

    edit(path, "1 / 0; ", "")
    mended = resume("buggy")
    assert mended.status == "finished"
    assert len(server.requests) == mended.table("model_calls").height
    [change] = mended.table("plugin_changes").select("slot", "path", "old_digest", "new_digest").rows()
    assert change == (slot, path, failed.plugins[slot]["digest"], mended.manifest.plugins[slot]["digest"])
    assert simlib.replay(mended).matches
