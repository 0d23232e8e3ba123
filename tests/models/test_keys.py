import shlex
from pathlib import Path

import pytest

import simlib
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, command, files_under, run
from tests.support.server import Raw

KEY = "sk-planted-8f3a1c9e77d2"


def test_an_echoed_key_is_in_no_file_or_message(serve, cli, outputs, monkeypatch):
    def echo(request):
        heard = server.headers[-1]["authorization"]
        if len(server.requests) == 2:
            return Raw(500, f"upstream rejected {heard}".encode())
        if len(server.requests) > 5:
            return Raw(401, {"error": {"message": f"Incorrect API key provided: {heard}"}})
        return shopkeeper(request) | {"content": f"Your key is {heard}", "reasoning_content": heard}

    monkeypatch.setenv("MY_KEY", KEY)
    server = serve(echo)
    model = ["--set", "model.name=m", "--set", f"model.base_url={server.url}", "--set", "model.api_key_env=MY_KEY"]
    done = cli("run", "--set", "study=vending", "--set", "memory.stores=[kv, scratchpad]", *model)
    assert done.returncode == 3, done.stderr
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    stored = files_under(outputs)
    assert any(path.name == "report.ipynb" for path in stored)
    assert not any(KEY.encode() in content for content in stored.values())
    assert KEY not in done.stdout + done.stderr
    assert "[key]" in done.stdout


def test_a_providers_credentials_go_to_no_other_endpoint_unless_named(serve, api, monkeypatch):
    for name in (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
        "OPENAI_ADMIN_KEY",
    ):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nAuthorization: Bearer {KEY}")
    server = serve(shopkeeper)
    run(days=1, memory=NO_VECTORS, model=server.model())
    assert KEY not in str(server.headers)
    run(days=1, memory=NO_VECTORS, model=server.model(api_key_env="OPENAI_API_KEY"))
    carriers = {name for name, value in server.headers[-1].items() if KEY in value}
    assert carriers == {"authorization", "x-api-key" if api == "anthropic" else "authorization"}


def test_an_echoed_key_is_blanked_in_errors_and_in_streams(serve, study, outputs, monkeypatch):
    def echo(request):
        if len(server.requests) > 2:
            return Raw(401, {"error": {"message": f"Incorrect API key provided: {KEY}"}})
        return study.respond(request) | {"content": KEY, "reasoning_content": KEY}

    monkeypatch.setenv("MY_KEY", KEY)
    server = serve(echo)
    paused = study(server, {"api_key_env": "MY_KEY", "stream": True}, concurrency=1)
    assert (paused.end_reason, "[key]" in paused.manifest.detail) == ("bad_key", True)
    assert not any(KEY.encode() in content for content in files_under(outputs).values())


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
        {"extra_body": {"provider": {"headers": [{"Authorization": KEY[3:]}]}}},
        {"extra_body": {"fallbacks": [{"params": {"access_token": KEY[3:]}}]}},
        {"extra_body": {"metadata": {"note": f"use {KEY}"}}},
        {"extra_body": {"metadata": {"note": KEY[3:]}}},
        *({"extra_body": {"headers": {name: KEY[9:]}}} for name in ("x-portkey-virtual-key", "user_token", "X-Auth")),
        {"extra_body": {"callback": f"http://127.0.0.1/hook?key={KEY[9:]}"}},
    ],
)
def test_a_key_pasted_into_the_params_is_refused_and_not_repeated(serve, outputs, monkeypatch, model):
    monkeypatch.setenv("SOME_TOKEN", KEY[3:])
    with pytest.raises(simlib.InputError) as refusal:
        run(model=serve(shopkeeper).model(**model))
    assert KEY[3:] not in str(refusal.value)
    assert not outputs.exists()


def test_ordinary_extra_fields_are_no_secrets(serve):
    extra = {"prompt_cache_key": "mine", "stop_token_ids": [7], "chat_template_kwargs": {"bos_token": "<s>"}}
    assert run(days=1, memory=NO_VECTORS, model=serve(shopkeeper).model(extra_body=extra)).status == "finished"


@pytest.fixture
def two(serve, monkeypatch):
    """A server that the key was named with, and another."""
    monkeypatch.setenv("MY_KEY", KEY)
    return serve(shopkeeper), serve(shopkeeper)


def keys_at(server):
    return {headers.get("authorization") for headers in server.headers}


def keyed(server, **params):
    return {"study": "vending", "days": 4, "memory": NO_VECTORS, "model": server.model(api_key_env="MY_KEY"), **params}


def paused(server):
    return simlib.run(keyed(server, limits={"tokens": 6000}), progress=False)


def sweep_of(server, **content):
    return {"base": keyed(server), "baselines": False, **content}


ROUTES = {
    "run": lambda own, change: simlib.run(keyed(own), **change),
    "resume": lambda own, change: simlib.resume(paused(own), limits={"tokens": None}, **change),
    "fork": lambda own, change: simlib.fork(simlib.run(keyed(own)), 2, **change),
    "sweep": lambda own, change: simlib.sweep(sweep_of(own), **change),
    "grid": lambda own, change: simlib.sweep(sweep_of(own, grid={key: [value] for key, value in change.items()})),
    "grid block": lambda own, change: simlib.sweep(
        sweep_of(own, grid={"model": [{key.removeprefix("model."): value for key, value in change.items()}]})
    ),
    "sweep again": lambda own, change: [
        simlib.sweep(sweep_of(own), moved=True, **more) for more in ({"limits.tokens": 6000}, change)
    ],
}


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_a_key_follows_a_new_address_only_if_it_is_named_again(two, route, is_named):
    own, other = two
    ROUTES[route](own, {"model.base_url": other.url} | ({"model.api_key_env": "MY_KEY"} if is_named else {}))
    assert keys_at(other) == {f"Bearer {KEY}" if is_named else None}
    assert keys_at(own) <= {f"Bearer {KEY}"}


def test_a_key_stays_with_its_server_when_only_the_path_changes(two):
    own, _ = two
    assert (
        simlib.resume(paused(own), limits={"tokens": None}, model={"base_url": f"{own.url}beta"}).status == "finished"
    )
    assert keys_at(own) == {f"Bearer {KEY}"}


@pytest.mark.parametrize(
    ("study", "change"),
    [
        ("vending", {"model.base_url": ""}),
        ("vending", {"model": {"name": "another", "api_key_env": "OTHER_KEY"}}),
        ("vending", {"model": {"base_url": None, "api_key_env": "OTHER_KEY"}}),
        ("vending", {"agents.sub_agent.model": {"name": "m", "api_key_env": "OTHER_KEY"}}),
        ("vending", {"agents.sub_agent.model": {"name": "m", "api_key_env": "OPENAI_API_KEY"}}),
        ("vending", {"model": None, "agents.main.model": {"name": "m", "api_key_env": "OTHER_KEY"}}),
        ("vending", {"world.supplier_model": {"name": "m", "api_key_env": "MY_KEY"}}),
        ("market", {"probes.model": {"name": "m", "api_key_env": "MY_KEY"}}),
    ],
)
def test_a_key_without_an_address_goes_nowhere(two, outputs, monkeypatch, study, change):
    own, stand_in_for_the_internet = two
    for name, value in {"OTHER_KEY": KEY, "OPENAI_API_KEY": KEY, "https_proxy": stand_in_for_the_internet.url}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(simlib.InputError, match="base_url"):
        simlib.run({"study": study, "model": own.model(api_key_env="MY_KEY")}, **change)
    assert (own.requests, outputs.exists()) == ([], False)


@pytest.mark.parametrize("base_key", [None, "OTHER_KEY"])
def test_a_key_in_a_grid_goes_to_no_address_that_it_was_not_written_with(two, base_key):
    own, other = two
    content = sweep_of(own, grid={"model": [{"name": "m", "api_key_env": "MY_KEY"}]})
    content["base"]["model"] = {"base_url": own.url, "api_key_env": base_key}
    with pytest.raises(simlib.InputError, match="base_url"):
        simlib.sweep(content, **{} if base_key else {"model.base_url": other.url})
    assert own.requests == other.requests == []


def test_an_agent_takes_the_top_level_address_and_key_together(two):
    own, other = two
    agents = {"main": {"model": {"name": "boss"}}, "sub_agent": {"model": other.model(name="helper")}}
    simlib.run(keyed(own, days=8, agents=agents))
    assert (keys_at(own), keys_at(other)) == ({f"Bearer {KEY}"}, {None})


def test_a_received_run_gets_no_key_until_this_user_names_it_with_the_address(two, tmp_path, monkeypatch):
    theirs, _ = two
    with monkeypatch.context() as sender:
        sender.setenv("XDG_STATE_HOME", str(tmp_path / "the sender's home"))
        received = paused(theirs)
    sent, more = len(theirs.requests), {"limits": {"tokens": None}}
    for attempt in (
        lambda: simlib.resume(received, **more),
        lambda: simlib.resume(received, **more, model={"api_key_env": "MY_KEY"}),
        lambda: simlib.resume(received, **more, model={"base_url": theirs.url}),
        lambda: simlib.fork(received, 0, **more),
    ):
        with pytest.raises(simlib.InputError, match=f"would send the key in MY_KEY to {theirs.url}") as refusal:
            attempt()
    assert len(theirs.requests) == sent
    assert simlib.replay(received).matches

    advised = shlex.split(str(refusal.value).partition("add: ")[2])
    assert command("resume", received.run_id, "--no-notebook", *advised).returncode == 3
    assert command("resume", received.run_id, "--no-notebook", "--set", "limits.tokens=null").returncode == 0


@pytest.mark.parametrize("place", ["only", "before a fork"])
def test_an_address_slipped_into_a_journal_gets_nothing(two, place):
    own, other = two
    stored = paused(own) if place == "only" else simlib.fork(simlib.run(keyed(own)), 2, limits={"tokens": 1})
    first, *later = sorted(Path(stored.folder.path, "journal").iterdir())
    header, *rest = first.read_text().splitlines(keepends=True)
    first.write_text("".join([header.replace(own.url, other.url), *(line for line in rest if '"settings"' in line)]))
    for segment in later:
        segment.unlink()
    Path(stored.folder.path, "run.json").unlink()
    with pytest.raises(simlib.SimlibError, match=r"would send the key|lacks a reply"):
        simlib.resume(stored, limits={"tokens": None})
    assert not other.requests


def test_ones_own_run_resumes_with_one_command_and_can_be_given_its_key(two):
    own, other = two
    assert command("resume", paused(own).run_id, "--no-notebook", "--set", "limits.tokens=null").returncode == 0
    keyless = simlib.run(keyed(other, limits={"tokens": 6000}) | {"model": other.model()})
    simlib.resume(keyless, limits={"tokens": None}, model={"api_key_env": "MY_KEY"})
    assert keys_at(other) == {None, f"Bearer {KEY}"}


def test_a_home_that_cannot_be_written_stops_no_run(two, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("README.md/state").absolute()))
    assert simlib.run(keyed(two[0])).status == "finished"
