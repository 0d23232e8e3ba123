import pytest

import simlib
from tests.support.responders import faithful_trader, shopkeeper
from tests.support.runs import NO_VECTORS, files_under, run
from tests.support.server import Raw

KEY = "sk-planted-8f3a1c9e77d2"


@pytest.mark.parametrize(
    ("study", "respond", "settings"),
    [("vending", shopkeeper, ["--set", "memory.stores=[kv, scratchpad]"]), ("market", faithful_trader, [])],
)
def test_an_echoed_key_is_in_no_file_or_message(serve, cli, outputs, monkeypatch, study, respond, settings):
    def echo(request):
        heard = server.headers[-1]["authorization"]
        if len(server.requests) == 2:
            return Raw(500, f"upstream rejected {heard}".encode())
        if len(server.requests) > 5:
            return Raw(401, {"error": {"message": f"Incorrect API key provided: {heard}"}})
        return respond(request) | {"content": f"Your key is {heard}", "reasoning_content": heard}

    monkeypatch.setenv("MY_KEY", KEY)
    server = serve(echo)
    model = ["--set", "model.name=m", "--set", f"model.base_url={server.url}", "--set", "model.api_key_env=MY_KEY"]
    done = cli("run", "--set", f"study={study}", "--set", "concurrency=1", *model, *settings)
    assert done.returncode == 3, done.stderr
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    stored = files_under(outputs)
    assert any(path.name == "report.ipynb" for path in stored)
    assert not any(KEY.encode() in content for content in stored.values())
    assert KEY not in done.stdout + done.stderr
    assert "[key]" in done.stdout


def test_openai_credentials_go_to_no_other_endpoint_unless_named(serve, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nAuthorization: Bearer {KEY}")
    server = serve(shopkeeper)
    run(days=1, memory=NO_VECTORS, model=server.model())
    assert KEY not in str(server.headers)
    run(days=1, memory=NO_VECTORS, model=server.model(api_key_env="OPENAI_API_KEY"))
    assert [name for name, value in server.headers[-1].items() if KEY in value] == ["authorization"]


def test_a_missing_key_is_named_before_anything_is_stored(outputs):
    with pytest.raises(simlib.InputError, match="OPENAI_API_KEY is not set"):
        run(model={"name": "gpt-4o-mini"})
    with pytest.raises(simlib.InputError, match=r"world\.supplier_model\.api_key_env"):
        simlib.run("params/vending-open.yaml")
    assert not outputs.exists()


def test_a_key_meant_for_a_proxy_is_not_sent_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    with pytest.raises(simlib.InputError, match=r"set model\.base_url"):
        run(model={"name": "gpt-4o-mini"})


@pytest.mark.parametrize(
    "model",
    [
        {"api_key_env": KEY},
        {"api_key": KEY},
        {"base_url": f"http://user:{KEY}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
        {"extra_body": {"api_key": KEY}},
    ],
)
def test_a_key_pasted_into_the_params_is_refused_and_not_repeated(model):
    with pytest.raises(simlib.InputError) as refusal:
        run(model={"name": "m", **model})
    assert KEY[3:] not in str(refusal.value)
