"""The guide's own commands, in order, against a stand-in for its model. Only --set makes them smaller."""

import re
import shlex
from pathlib import Path

import simlib
from tests.support import rules
from tests.support.responders import schema_name
from tests.support.runs import command
from tests.support.server import call, calls, says

GUIDE = Path("docs/guide.md").read_text()
KEY = "sk-of-the-guides-reader-0123456789"


def stand_in(request):
    """Does what `simlib check` asks, and then only waits, so it misses every notice."""
    last, tools = request["messages"][-1], [tool["function"]["name"] for tool in request.get("tools", ())]
    if "wait_for_next_day" in tools:
        return calls(call("wait_for_next_day"))
    if schema_name(request):
        return says({"shelf": "C", "crates": 12})
    if last["role"] == "tool":
        return says(last["content"])
    return calls(call(tools[0], "call_1", shelf="B")) if tools else says("OK")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.M | re.S)


def test_the_guide_leads_from_a_key_to_an_exported_comparison(serve, tmp_path, monkeypatch):
    server = serve(stand_in)
    server.cache = rules.Cache()
    model = {"base_url": server.url, "api_key_env": "OPENAI_API_KEY", "prices": "{input: 1, output: 1}"}
    smaller = {"days": 32, "seeds": [1, 2, 3, 4, 5, 6]} | {f"model.{name}": value for name, value in model.items()}
    [sweep_file], printed = blocks("yaml"), []
    monkeypatch.delenv("SIMLIB_OUTPUTS")
    monkeypatch.chdir(tmp_path)

    for line in "".join(blocks("console")).replace("\\\n", "").splitlines():
        match shlex.split(line):
            case ["cd", folder]:
                monkeypatch.chdir(folder)
                Path("memories.yaml").write_text(sweep_file)
            case ["export", assignment]:
                monkeypatch.setenv(assignment.partition("=")[0], KEY)
            case ["simlib", *words]:
                words += [f"--set={key}={value}" for key, value in smaller.items() if "memories.yaml" in words]
                run_ids = re.findall(r"vending-\w+-s\d+-r1", "".join(printed))
                done = command(*(run_ids[-1] if word == "RUN_ID" else word for word in words))
                assert done.returncode == 0, done
                printed.append(done.stdout)
            case _:
                raise AssertionError(f"This test cannot follow: {line}")

    _, check, estimate, sweep, causes, _, replay, _ = printed
    assert "No check failed." in check
    assert "of which 12 call a model" in estimate
    assert re.search(r"memory\.stores=kv +memory\.stores=scratchpad .* no difference", sweep)
    assert re.search("never.noted", Path(re.search("Report: (.*)", sweep)[1]).read_text())
    assert re.search(r"kv\W+never_noted.*scratchpad\W+never_noted", causes, re.S)
    assert "tables match" in replay
    page = Path("worst-run.html").read_text()
    assert ("Transcript of main" in page, KEY in page, server.url in page) == (True, False, False)
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert len(server.requests) == 6 + simlib.sql("from model_calls").height
    assert GUIDE.count("```") == 2 * (1 + len(blocks("console")))  # no example is of a kind that is not run here
