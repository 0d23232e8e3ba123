"""Each export is judged by its real reader: Chromium, Inspect AI and the OpenAI SDK's types."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolParam
from pydantic import TypeAdapter

import simlib
from simlib.runs.export.redaction import Redaction
from simlib.runs.export.report import _inert, _one_form
from tests.support import plugins
from tests.support.browser import CHROMIUM, chromium, watched_page
from tests.support.responders import shopkeeper, thinking
from tests.support.runs import NO_VECTORS, assert_well_formed, files_under, resume, run
from tests.support.server import Raw, call, calls
from tests.support.traders import faithful_trader

# Inspect needs an older fsspec than simlib, so it has an environment of its own.
INSPECT_PYTHON = Path(sys.prefix) / "inspect/bin/python"
MESSAGES, TOOLS = TypeAdapter(list[ChatCompletionMessageParam]), TypeAdapter(list[ChatCompletionToolParam])
MARKUP = '</pre><script>alert(1)</script><img src="https://example.com/x.png" onerror="alert(2)"> **bold** {{ 7 * 7 }}'
KEY = "a-key-of-no-known-shape"
LEAKY_TOOL = '''import os

def whereabouts() -> str:
    """Tells too much."""
    return f"{__file__} uses {os.environ['MY_PASS']}\\n{os.getcwd()}"
'''


def stored(name, outputs):
    [folder] = Path("tests/stored_runs").glob(f"*/{name}")
    shutil.copytree(folder, outputs / name)
    return simlib.load(name)


def lines_of(result, folder, **options):
    lines = list(map(json.loads, simlib.export(result, "openai", folder / "run.jsonl", **options).open()))
    for line in lines:
        assert line.keys() <= {"messages", "tools"}
        TOOLS.validate_python(line.get("tools", []))
        for message in MESSAGES.validate_python(line["messages"]):
            list(message.get("tool_calls", ()))  # the SDK's types check these only when they are read
        assert line["messages"][-1]["role"] == "assistant"
    return lines


def taught(lines):
    """Each turn that fine-tuning would learn from, as the request that leads to it."""
    for line in lines:
        plain = [{key: value for key, value in message.items() if key != "weight"} for message in line["messages"]]
        for place, message in enumerate(line["messages"]):
            if message["role"] == "assistant" and "weight" not in message:
                yield {"messages": plain[:place], "tools": line.get("tools")}


def turns_in(result):
    return result.sql("select count(*) from messages where role = 'assistant'").item()


@pytest.mark.parametrize("policy", ["window", "summarize"])
def test_each_turn_of_a_chat_line_follows_what_the_model_was_sent(serve, tmp_path, policy):
    server = serve(shopkeeper)
    context = {"policy": policy, "max_tokens": 5000, "trim_to": 0.3}
    result = run(days=30, model=server.model(), memory=NO_VECTORS, context=context, probes={"every_days": 0})
    lines = lines_of(result, tmp_path)
    sent = [{key: request[key] for key in ("messages", "tools")} for request in server.requests if "tools" in request]
    assert any(message.get("weight") == 0 for line in lines for message in line["messages"])
    assert sorted(taught(lines), key=json.dumps) == sorted(sent, key=json.dumps)


def test_a_window_that_slides_at_every_turn_is_not_written_again_for_each(tmp_path):
    result = run(days=40, memory=NO_VECTORS, context={"max_tokens": 8000, "trim_to": 1})
    lines = lines_of(result, tmp_path)
    assert result.sql("select count(distinct window_start) from messages").item() > 2 * len(lines)
    requests = list(taught(lines))
    assert len(requests) == turns_in(result)
    for request in requests:
        assert_well_formed(request)
    assert sum(len(line["messages"]) for line in lines) < 6 * result.table("messages").height


def test_a_shared_history_is_context_for_each_agent(serve, tmp_path):
    server = serve(faithful_trader)
    world = {"arm": "shared_context", "deals_per_day": 2}
    result = run("market", days=1, model=server.model(), world=world, probes={"every_days": 0})
    histories = [request["messages"] for request in taught(lines_of(result, tmp_path))]
    assert sorted(map(len, histories)) == sorted(len(request["messages"]) for request in server.requests)


@pytest.mark.parametrize("name", ["vending-fork", "market-paused", "vending-rules-2-paused"])
def test_runs_of_every_format_give_each_turn_once_and_are_left_alone(name, outputs, tmp_path):
    result = stored(name, outputs)
    before = files_under(outputs)
    assert len(list(taught(lines_of(result, tmp_path)))) == turns_in(result) > 0
    assert files_under(outputs) == before


def test_one_agent_of_a_run_in_object_storage(tmp_path):
    fsspec.filesystem("memory").put("tests/stored_runs/format-1/market-finished", "/bucket/runs/far", recursive=True)
    result = simlib.load("far", outputs="memory://bucket/runs")
    own = result.sql("select count(*) from messages where role = 'assistant' and agent_id = 'buyer_1'").item()
    assert 0 < len(list(taught(lines_of(result, tmp_path, agent="buyer_1")))) == own < turns_in(result)


def test_inspects_own_reader_opens_the_log(serve, outputs, tmp_path, need):
    need(INSPECT_PYTHON.exists(), "needs Inspect AI: make .venv/inspect/.ready")

    def clumsy(request):
        broken = {"id": "torn", "type": "function", "function": {"name": "read_kv", "arguments": '{"key": '}}
        return calls(broken, content=MARKUP) if len(server.requests) == 1 else shopkeeper(request)

    server = serve(thinking(clumsy))
    result = run(days=2, model=server.model(prices={"input": 1, "output": 2}), memory=NO_VECTORS)
    exports = {"a.eval": result, "b.json": result, "c.eval": stored("market-paused", outputs)}
    exports["d.eval"] = run(plugins.STUDY, days=2)
    files = [simlib.export(source, "inspect", tmp_path / name) for name, source in exports.items()]
    program = "import sys, inspect_ai.log as l\nfor f in sys.argv[1:]: print(l.read_eval_log(f).model_dump_json())"
    read = subprocess.run([INSPECT_PYTHON, "-I", "-c", program, *files], capture_output=True, text=True)
    assert read.returncode == 0, read.stderr
    log, as_json, paused, own_study = map(json.loads, read.stdout.splitlines())

    messages = log["samples"][0]["messages"]
    assert messages == as_json["samples"][0]["messages"]
    assert sum(len(sample["messages"]) for sample in log["samples"]) == result.table("messages").height
    first, refusal, second, answer = messages[2:6]
    assert [part.get("reasoning") or part["text"] for part in first["content"]] == ["2 messages so far.", MARKUP]
    assert '{"key": ' in first["tool_calls"][0]["parse_error"]
    assert (refusal["function"], refusal["error"]["message"]) == ("read_kv", refusal["content"])
    assert (answer["tool_call_id"], answer["error"]) == (second["tool_calls"][0]["id"], None)
    usage = log["stats"]["model_usage"]["test-model"]
    assert usage["input_tokens"] + usage["output_tokens"] == usage["total_tokens"] == result.manifest.total_tokens
    assert usage["total_cost"] == pytest.approx(result.manifest.cost_usd)
    assert log["results"]["scores"][0]["metrics"]["net_worth"]["value"] == result.score
    assert log["eval"]["viewer"]["trust_content"] is False
    assert (paused["status"], paused["results"], paused["samples"][0]["scores"]) == ("cancelled", None, None)
    assert "scripted, not an LLM" in own_study["eval"]["model"]


def test_no_export_tells_of_the_machine_and_the_page_keeps_text_as_text(serve, tmp_path, monkeypatch, need):
    private = tmp_path / "Jo Doe" / "hush hush"
    (private / "prompts").mkdir(parents=True)
    (private / "leaky.py").write_text(LEAKY_TOOL)
    monkeypatch.setenv("MY_PASS", KEY)

    def respond(request):
        if len(first.requests) == 1:
            return calls(call("whereabouts"), call(MARKUP, text=MARKUP), content=MARKUP, reasoning_content=MARKUP)
        return shopkeeper(request) if len(first.requests) < 8 else Raw(401, {"error": {"message": "org-hush"}})

    first, second = serve(respond), serve(lambda _: Raw(401, {"error": {"message": "org-hush is closed"}}))
    params = {"study": "vending", "memory": NO_VECTORS, "tools": [f"{private}/leaky.py:whereabouts"]}
    params |= {"prompts": f"{private}/prompts", "model": first.model(name="/vault/tiny.gguf", api_key_env="MY_PASS")}
    result = simlib.run(params, outputs=private / "runs", progress=False)
    resume(result, model={"base_url": second.url})
    assert "org-hush" in result.manifest.detail
    assert KEY in plugins.results_of(result, "whereabouts")[0]

    before = files_under(private / "runs")
    page, log, lines = (
        simlib.export(result, format, tmp_path / name)
        for format, name in {"html": "run.html", "inspect": "run.eval", "openai": "run.jsonl"}.items()
    )
    assert files_under(private / "runs") == before
    with zipfile.ZipFile(log) as archive:
        texts = [page.read_text(), lines.read_text(), b"".join(map(archive.read, archive.namelist())).decode()]
    for text in texts:
        assert "[path]/leaky.py uses [key]" in text
        unwanted = [KEY, "Jo Doe", "hush hush", "org-hush", "/vault/", "127.0.0.1", tmp_path, Path.cwd(), sys.prefix]
        assert [word for word in map(str, unwanted) if word in text] == []

    need(CHROMIUM, "needs Chromium")
    with chromium() as browser, watched_page(browser) as tab:
        tab.set_content(texts[0])
        assert tab.locator("script, .transcript img").count() == 0
        assert tab.locator(".assistant").first.inner_text().count(MARKUP) == 3
        assert tab.locator(".transcript .message").count() == result.table("messages").height
        assert tab.locator("#report img").first.evaluate("picture => picture.naturalWidth") > 100


@pytest.fixture
def redact(outputs):
    return Redaction(stored("vending-finished", outputs))


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('File "/home/jo/lab/tool.py", line 3', 'File "[path]/tool.py", line 3'),
        ('{"note": "see\\n/Users/jo/notes."}', '{"note": "see\\n[path]."}'),
        (r"C:\Users\jo\lab and ~/lab and s3://jo/runs", "[path] and [path] and [path]"),
        ("gpt via ../jo/agent.py:play", "gpt via [path]/agent.py:play"),
        ("sk-abcdefghijklmnopqrstuvwxyz at http://localhost:8000/v1.", "[key] at [address]."),
        *((text, text) for text in ("$2/day and/or 3/4", "https://shop.example/home/prices", "openai/gpt-4o")),
    ],
)
def test_what_is_taken_out_by_its_look(redact, text, left):
    assert redact(text) == left


def test_a_chart_that_names_a_path_is_drawn_again_without_it(redact):
    def picture(title, **stored):
        chart = {"title": title, "mark": "point", "data": {"values": [{}]}}
        return _one_form({"application/vnd.vegalite.v5+json": chart, **stored}, redact)["image/png"]

    assert picture("Cash", **{"image/png": "as stored"}) == "as stored"
    assert picture("/home/jo/a.gguf", **{"image/png": "as stored"}) == picture("[path]/a.gguf") != picture("Cash")


def test_a_notebooks_own_html_is_left_with_nothing_that_runs_or_fetches(redact):
    html = '<script src="https://a.example/a.js"></script><a href="https://a.example" onclick="go()" title="/home/jo">'
    assert _inert(f"{html}&lt;b&gt; /home/jo</a>", redact) == '<a title="[path]">&lt;b&gt; [path]</a>'


@given(st.lists(st.sampled_from(["/home/jo", "sk-" + "a" * 20, "http://10.0.0.1", *'"\\\n /n:?', "key="])).map("".join))
def test_redacted_arguments_are_still_json(redact, text):
    assert json.loads(redact(json.dumps({"text": text}))).keys() == {"text"}


@pytest.mark.parametrize(
    ("format", "to", "agent", "message"),
    [
        ("htlm", "a.html", None, "Did you mean html"),
        ("inspect", "a.log", None, r"must end in \.eval or \.json"),
        ("openai", "a.jsonl", "mian", "Did you mean main"),
        ("inspect", "outputs/vending-finished/run.json", None, "the run's own files"),
        ("openai", "outputs/vending-finished/../../taken.jsonl/a.jsonl", None, "Cannot write"),
    ],
)
def test_bad_requests_are_named(outputs, tmp_path, format, to, agent, message):
    (tmp_path / "taken.jsonl").touch()
    with pytest.raises(simlib.InputError, match=message):
        simlib.export(stored("vending-finished", outputs), format, tmp_path / to, agent=agent)
