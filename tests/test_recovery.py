"""Resume, replay and fork."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

import simlib
from simlib.core.errors import DamagedRun, Diverged, RunBusy
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, command, files_under, resume, run
from tests.support.traders import faithful_trader

STUDIES = {
    "vending": (shopkeeper, {"days": 30, "memory": NO_VECTORS, "context": {"policy": "summarize", "max_tokens": 3000}}),
    "market": (
        faithful_trader,
        {
            "days": 3,
            "world": {"deals_per_day": 3, "arm": "ledger", "settlement_days": [2, 4]},
            "probes": {"every_days": 7, "controls": False},
        },
    ),
}

# Each run forks from one interpreter, so that twenty starts do not cost twenty imports. The estimate has
# the study's schemas and templates built, and starts no thread.
FORKING_RUNNER = """
import os, sys
import anthropic, instructor, openai.types.chat, simlib.runs.api, simlib.models.endpoint
simlib.estimate({"study": sys.argv[1], "days": 3, "model": {"name": "any"}})
for run_id in sys.stdin:
    if (child := os.fork()) == 0:
        print(os.getpid(), flush=True)
        simlib.resume(run_id.strip(), progress=False, limits={"tokens": None})
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
"""


@pytest.fixture(params=STUDIES)
def study(request):
    respond, params = STUDIES[request.param]

    def start(server, **changes):
        return run(request.param, **params | changes, model=server.model())

    start.respond, start.name = respond, request.param
    return start


def start_cli(*words, **options):
    program = [sys.executable, "-m", "simlib", *words]
    return subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def holding_at(number, respond):
    """Answers as usual, but from request `number` on holds each reply until `.release` is set."""

    def server(request):
        server.seen += 1
        if server.seen >= number:
            server.reached.set()
            server.release.wait(120)
        return respond(request)

    server.seen, server.reached, server.release = 0, threading.Event(), threading.Event()
    return server


def test_killed_at_twenty_random_points_a_run_ends_the_same(study, serve):
    clean = serve(study.respond)
    unbroken, chance = study(clean), random.Random(7)
    kill_at = set(chance.sample(range(1, len(clean.requests) - 5), 20))
    child, count, lock = [], [0], threading.Lock()

    def respond(request):
        with lock:
            count[0] += 1
            if child and kill_at and count[0] >= min(kill_at):
                kill_at.remove(min(kill_at))
                # Sometimes in the call, sometimes while its reply is being acted on.
                threading.Timer(chance.choice([0, 0.001, 0.003]), os.kill, (child.pop(), signal.SIGKILL)).start()
        return study.respond(request)

    server = serve(respond)
    broken, kills = study(server, limits={"tokens": 1}), 0
    program = [sys.executable, "-c", FORKING_RUNNER, study.name]
    with subprocess.Popen(program, stdin=-1, stdout=-1, text=True, bufsize=1) as runner:
        while broken.status != "finished":
            print(broken.run_id, file=runner.stdin)
            child[:] = [int(runner.stdout.readline())]
            if int(runner.stdout.readline()) != 0:
                kills += 1
                assert broken.status in ("interrupted", "finished")
                assert kills <= 20
    assert kills >= 18
    assert_same_tables(broken, unbroken)
    assert len(server.requests) <= len(clean.requests) + kills * {"vending": 1, "market": 6}[study.name]
    assert broken.manifest.total_tokens == unbroken.manifest.total_tokens
    assert simlib.replay(broken).matches


@pytest.mark.parametrize("how", ["--no-notebook", "--notebook"])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_a_run_that_resumes(serve, how, stop):
    respond = holding_at(12, shopkeeper)
    server = serve(respond)
    params = {"days": 8, "memory": NO_VECTORS, "model": server.model()}
    process = start_cli("run", how, *(f"--set={key}={json.dumps(value)}" for key, value in params.items()))
    while not respond.reached.wait(0.2):
        assert process.poll() is None, process.stderr.read()
    live = simlib.load(simlib.sql("select run_id from runs").item())
    assert (live.status, live.table("model_calls").height) == ("running", 11)
    with pytest.raises(RunBusy):
        resume(live)

    process.send_signal(stop)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == (3 if stop == signal.SIGINT else -9)
    assert "Traceback" not in errors
    if stop == signal.SIGINT:
        assert errors.splitlines() == [f"{live.run_id} was stopped. To go on with it: simlib resume {live.run_id}"]
    respond.release.set()
    assert_same_tables(resume(live), run(**params))


def test_a_full_disk_pauses_and_loses_at_most_one_reply(study, serve):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    server = serve(study.respond)
    stopped = study(server, limits={"tokens": 1}, concurrency=1)
    process = start_cli("resume", stopped.run_id, "--set", "limits.tokens=null", preexec_fn=small_disk)
    _, errors = process.communicate(timeout=120)
    assert (process.returncode, stopped.status) == (3, "interrupted")
    assert "Cannot write" in errors
    assert stopped.table("model_calls").height > 0
    whole = resume(stopped)
    assert len(server.requests) <= whole.table("model_calls").height + 1
    assert_same_tables(whole, study(server))


@pytest.mark.filterwarnings("ignore:.*made again")
def test_a_journal_cut_anywhere_resumes_to_the_same_tables(study, serve):
    server, chance = serve(study.respond), random.Random(3)
    unbroken = study(server)
    for _ in range(4):
        cut = study(server, limits={"tokens": 20_000})
        segment = sorted(Path(cut.folder.path, "journal").iterdir())[-1]
        os.truncate(segment, chance.randrange(segment.stat().st_size))
        assert_same_tables(resume(cut, limits={"tokens": None}), unbroken)


def edit_journal(stored, old, new):
    for segment in Path(stored.folder.path, "journal").iterdir():
        segment.write_text(segment.read_text().replace(old, new, 1))


def test_changed_rules_are_reported_and_nothing_is_changed(serve, outputs, monkeypatch):
    server = serve(shopkeeper)
    paused = run(days=30, memory=NO_VECTORS, model=server.model(), limits={"tokens": 100_000})
    before, sent = files_under(outputs), len(server.requests)
    monkeypatch.setattr("simlib.environments.vending.world.demand.price_factor", lambda *_: 0.0)
    with pytest.raises(Diverged, match=r"in sales, day \d+, column units: stored [1-9]"):
        resume(paused, limits={"tokens": None})
    with pytest.raises(Diverged):
        simlib.fork(paused, paused.manifest.day)
    assert (files_under(outputs), len(server.requests)) == (before, sent)
    assert paused.table("vending_days").height == paused.manifest.day


def test_a_run_of_other_rules_is_not_continued():
    paused = run(days=20, limits={"wall_minutes": 1e-9})
    paused.manifest.model_copy(update={"rules_version": 0}).write(paused.folder)
    with pytest.raises(Diverged, match=r"rules version 0 .* use simlib"):
        resume(paused)


def test_replay_needs_no_model_and_no_key(study, serve, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-0123456789")
    server = serve(study.respond)
    stored = run(study.name, **STUDIES[study.name][1], model=server.model(api_key_env="MY_KEY"))
    monkeypatch.delenv("MY_KEY")
    sent, done = len(server.requests), command("replay", stored.run_id)
    assert (done.returncode, len(server.requests)) == (0, sent)
    assert "tables match" in done.stdout


def test_replay_finds_each_kind_of_edit(serve):
    def fresh():
        return run(days=12, memory=NO_VECTORS, model=serve(shopkeeper).model())

    edit_journal(row := fresh(), '"net_worth":498.0', '"net_worth":998.0')
    assert "column net_worth: stored 998.0, recomputed 498.0" in simlib.replay(row).differences["vending_days"]
    assert command("replay", row.run_id).returncode == 1

    edit_journal(reply := fresh(), "Ordered 120 cans", "Ordered 12 cans")
    assert "messages" in simlib.replay(reply).differences

    file = Path((parquet := fresh()).folder.path, "tables/vending_days.parquet")
    pl.read_parquet(file).with_columns(pl.col("cash") + 1).write_parquet(file)
    assert list(simlib.replay(parquet).differences) == ["vending_days"]

    (manifest := (score := fresh()).manifest).score = 9999
    manifest.write(score.folder)
    assert list(simlib.replay(score).differences) == ["runs"]

    edit_journal(garbled := fresh(), '{"input"', "\0\0\0")
    with pytest.raises(DamagedRun, match="line"):
        simlib.replay(garbled)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"world.daily_fee": 1},
        {"model.name": "other"},
        {"context.max_tokens": 9000},
        {"model.temperature": 0},
        {"model.label": "other"},
        {"model.api": "responses"},
        {"limits.messages": 500},
    ],
)
def test_a_resume_cannot_change_the_experiment(serve, change):
    paused = run(memory=NO_VECTORS, model=serve(shopkeeper).model(), limits={"tokens": 10_000})
    with pytest.raises(simlib.InputError, match="simlib fork"):
        resume(paused, **change)


def test_a_resume_can_move_to_another_address(study, serve):
    paused, moved = study(serve(study.respond), limits={"tokens": 10_000}), serve(study.respond)
    whole = resume(paused, limits={"tokens": None}, model={"base_url": moved.url})
    assert_same_tables(whole, study(moved))
    assert simlib.replay(whole).matches


def test_a_fork_shares_the_past_for_free_and_keeps_its_own_spend(study, serve, outputs):
    parent, other = study(serve(study.respond)), serve(study.respond)
    before = files_under(outputs / parent.run_id)
    fork = simlib.fork(parent, 2, model=other.model(name="other"), hint="Mind the gap.", progress=False)
    assert (fork.manifest.parent_run_id, fork.manifest.fork_day) == (parent.run_id, 2)
    assert fork.manifest.model == "test-model to day 2, then other"
    past = "select * exclude (run_id) from messages where day <= 2 order by all"
    assert fork.sql(past).equals(parent.sql(past))
    own = fork.sql("from model_calls where not inherited")
    assert (own.height, own["day"].min() > 2, set(own["model"])) == (len(other.requests), True, {"other"})
    assert fork.manifest.total_tokens == own["total_tokens"].sum()
    assert "Mind the gap." in other.requests[0]["messages"][0]["content"]
    assert files_under(outputs / parent.run_id) == before
    assert simlib.replay(fork).matches
    assert simlib.replay(simlib.fork(fork, 3, hint=None, progress=False)).matches


def test_a_fork_that_changes_nothing_has_its_parents_tables(study, serve):
    parent = study(serve(study.respond))
    for day in (0, 2, parent.manifest.day):
        assert_same_tables(simlib.fork(parent, day, progress=False), parent)


def test_a_fork_can_swap_a_model_for_the_operator_and_run_longer(serve):
    parent = run(days=10, memory=NO_VECTORS, model=serve(shopkeeper).model(prices={"input": 1, "output": 1}))
    rescued = simlib.fork(parent, 10, player="operator", days=90, progress=False)
    assert (rescued.manifest.total_tokens, rescued.manifest.scripted, rescued.score > 800) == (0, False, True)
    assert simlib.fork(parent, 9, model={"name": "other"}, progress=False).manifest.cost_usd is None


def test_a_wider_window_in_a_fork_shows_what_had_been_dropped():
    parent = run("market", days=8, context={"max_tokens": 2000})
    fork = simlib.fork(parent, 4, context={"max_tokens": 10**6}, progress=False)
    missing = "select count(*) from reconciliations where cause = 'missing_record' and day > 4"
    assert (parent.sql(missing).item() > 0, fork.sql(missing).item()) == (True, 0)


@pytest.mark.parametrize(
    ("day", "change", "message"),
    [(11, {}, "last complete day is 10"), (-1, {}, "0 or more"), (5, {"seed": 2}, "cannot change seed")],
)
def test_a_bad_fork_is_refused_and_leaves_nothing(outputs, day, change, message):
    parent = run(days=10)
    with pytest.raises(simlib.InputError, match=message):
        simlib.fork(parent, day, **change)
    assert [folder.name for folder in outputs.iterdir()] == [parent.run_id]


def test_a_bug_fails_the_run_and_the_mended_code_resumes_it(monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("simlib.environments.vending.world.owner_tools.search", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(days=9)
    failed = simlib.load(simlib.sql("select run_id from runs where status = 'failed'").item())
    assert_same_tables(resume(failed), run(days=9))
