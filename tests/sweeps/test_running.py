import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest
from loky import cpu_count

import simlib
from simlib.core.errors import InputError
from simlib.runs.reports import execute
from simlib.store.folder import Folder
from simlib.store.journal import Recording
from simlib.sweeps import estimate_sweep, load_sweep
from simlib.sweeps.gate import Throttle
from tests.support.responders import shopkeeper
from tests.support.runs import assert_same_tables, command, files_under, run
from tests.support.server import Raw, completion
from tests.support.sweeps import SWEEP_COMMAND, Crowd, as_file, run_sweep, vending, wait_until

PRICES = {"input": 10, "output": 10}


def is_worker(process):
    with suppress(psutil.Error):
        return "popen_loky" in " ".join(process.cmdline())


def test_running_again_skips_what_is_finished_and_adds_what_is_new(serve, outputs):
    server = serve(shopkeeper)
    first = run_sweep(vending(server, seeds=[1], repeats=2))
    calls_per_run, stored = len(server.requests) / 2, files_under(outputs)

    assert run_sweep(vending(server, seeds=[1], repeats=2)).runs.equals(first.runs)
    assert files_under(outputs) == stored

    grown = run_sweep(vending(server, seeds=[2, 1], repeats=2, grid={"model.name": ["other", "test-model"]}))
    assert grown.counts == {"planned": 8, "finished": 8, "unfinished": 0}
    assert len(server.requests) == 8 * calls_per_run
    assert {path.parts[0] for path, _ in stored.items() - files_under(outputs).items()} == {"sweeps"}


@pytest.mark.parametrize(("key", "limit", "per_token"), [("tokens", 60_000, 1), ("cost_usd", 0.6, 1e-5)])
def test_one_budget_covers_all_runs_and_all_sittings(serve, key, limit, per_token):
    server = serve(shopkeeper)
    content = vending(server, 8, {"prices": PRICES}, seeds=[1, 2, 3], budget={key: limit}, calls_per_endpoint=1)

    cut_short = run_sweep(content)
    spent = cut_short.spend.tokens
    assert (cut_short.exit_status, cut_short.counts["unfinished"] > 0) == (3, True)
    assert 0.9 * limit < spent * per_token < 1.02 * limit
    assert f"budget.{key}" in repr(cut_short)
    assert run_sweep(content).spend.tokens * per_token < 1.02 * limit

    whole = run_sweep(content, **{f"budget.{key}": 100 * limit})
    assert whole.exit_status == 0
    assert len(server.requests) == simlib.sql("from model_calls").height


def test_a_sweep_has_a_token_budget_unless_told_otherwise(serve):
    def respond(request):
        reply = {"choices": [{"message": shopkeeper(request)}]}
        return Raw(200, reply | {"usage": {"prompt_tokens": None, "completion_tokens": 20_000_000}})

    server = serve(respond)
    result = run_sweep(vending(server, seeds=[1, 2, 3, 4, 5], calls_per_endpoint=1))
    assert len(server.requests) == 3
    assert "budget.tokens (50,000,000)" in repr(result)


def test_a_resume_takes_raised_limits_and_a_new_address(serve):
    old, new = serve(shopkeeper), serve(shopkeeper)
    paused = run_sweep(vending(old, 6), **{"limits.tokens": 10_000})
    assert paused.runs["end_reason"].to_list() == ["token_limit"]

    (run_id,) = run_sweep(vending(new, 6), moved=True).runs["run_id"]

    assert run_id == paused.runs["run_id"][0]
    assert len(old.requests) + len(new.requests) == simlib.load(run_id).table("model_calls").height
    assert_same_tables(simlib.load(run_id), run(**vending(new, 6)["base"]))


def test_a_failed_or_paused_run_stops_no_other_and_is_not_scored(serve, outputs):
    def respond(request):
        is_cut_off = request["model"] == "broke" and len(request["messages"]) > 8
        return Raw(402, {"error": {"message": "no credit"}}) if is_cut_off else shopkeeper(request)

    content = vending(serve(respond), grid={"model.name": ["damaged", "broke", "sound"]})
    damaged = outputs / load_sweep(content).runs["run_id"][0]
    damaged.mkdir(parents=True)
    (damaged / "run.json").write_text("{")

    result = run_sweep(content, workers=1)

    assert result.runs["status"].to_list() == ["failed", "paused", "finished"]
    assert simlib.load(result.runs["run_id"][1]).manifest.day > 0
    assert result.exit_status == 1
    assert result.leaderboard.select("entry", "rank", "seeds", "planned", "finished", "unfinished").rows() == [
        ("sound", 1, 1, 1, 1, 0),
        ("damaged", None, 0, 1, 0, 1),
        ("broke", None, 0, 1, 0, 1),
    ]
    assert result.leaderboard["tokens"][2] > 0
    assert result.curves["entry"].unique().to_list() == ["sound"]


def test_each_endpoint_has_its_own_cap(serve):
    crowds = [Crowd(shopkeeper, gather=3), Crowd(shopkeeper, gather=3)]
    models = [serve(crowd).model(name=f"model-{number}") for number, crowd in enumerate(crowds)]
    content = vending(days=2, grid={"model": models}, seeds=list(range(6)), calls_per_endpoint=3, baselines=False)
    assert run_sweep(content, workers=12).exit_status == 0
    assert [crowd.most for crowd in crowds] == [3, 3]


def test_a_sweep_backs_off_from_an_endpoint_that_answers_429(serve):
    room, refused, is_crowded = threading.Semaphore(2), [], threading.Event()
    slowly = Crowd(shopkeeper)

    def respond(request):
        if not room.acquire(blocking=False):
            refused.append(request)
            is_crowded.set()
            return Raw(429, {"error": {"message": "slow down"}})
        try:
            is_crowded.wait(60)
            return slowly(request)
        finally:
            room.release()

    server = serve(respond)
    assert run_sweep(vending(server, 6, seeds=list(range(12)))).exit_status == 0
    # With no shared cap, there are several refusals to each answer.
    assert 0 < len(refused) < 0.4 * (len(server.requests) - len(refused))


def test_a_lowered_cap_grows_back(monkeypatch):
    monkeypatch.setattr("simlib.sweeps.gate._CALM_SECONDS", 0)
    throttle, going = Throttle(4), threading.Event()
    with throttle.slot(going), throttle.slot(going):
        throttle.back_off(None)
        assert throttle.cap == 1
    for _ in range(10):
        with throttle.slot(going):
            pass
    assert throttle.cap == 4


def test_an_estimate_needs_no_key_and_counts_the_runs_that_are_left(serve, outputs, tmp_path):
    server = serve(shopkeeper)
    content = vending(server, model={"prices": PRICES}, seeds=[1, 2, 3], repeats=2, budget={"tokens": 1000})
    one = simlib.estimate(content["base"])

    whole = estimate_sweep(content, **{"model.api_key_env": "UNSET_KEY"})
    assert (whole.calls, whole.cost_usd) == (6 * one.calls, pytest.approx(6 * one.cost_usd))
    assert "would pause at budget.tokens" in repr(whole)
    assert not server.requests
    assert not outputs.exists()

    run_sweep(content, seeds=[2], budget={"tokens": None})
    assert f"Tokens   {4 * one.tokens:,}" in command("sweep", as_file(tmp_path, content), "--estimate").stdout


def test_scripted_runs_use_a_process_a_core_from_a_script_with_no_main_guard(tmp_path):
    script = tmp_path / "study.py"
    script.write_text(f"import simlib\nprint(simlib.sweep({vending(seeds=[1, 2, 3])!r}).counts['finished'])")
    workers = set()
    with psutil.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: workers.update(filter(is_worker, process.children())) or process.poll() is not None)
        assert process.stdout.read() == "3\n"
    assert len(workers) == min(cpu_count(), 3)
    assert not any(worker.is_running() for worker in workers)
    for run_id, seed in simlib.sql("select run_id, seed from runs").rows():
        assert_same_tables(simlib.load(run_id), run(**vending()["base"], seed=seed))


def test_a_killed_process_interrupts_its_own_run_alone(outputs, processes):
    content = vending(grid={"days": [10_000, 3]})
    long_run = outputs / load_sweep(content).runs["run_id"][0]

    def kill_the_worker():
        wait_until((long_run / "journal/0001-000001.jsonl").exists)
        for child in psutil.Process().children():
            if is_worker(child):
                child.kill()

    threading.Thread(target=kill_the_worker).start()
    assert run_sweep(content, workers=1).runs["status"].to_list() == ["interrupted", "finished"]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 3), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_sweep_leaves_nothing_running_and_keeps_what_was_paid_for(serve, tmp_path, stop, status):
    slow, in_flight = threading.Event(), threading.Event()

    def respond(request):
        if slow.is_set():
            in_flight.set()
            time.sleep(2)  # longer than a sweep takes to exit, unless it waits
        return shopkeeper(request)

    server = serve(respond)
    content = vending(server, 10_000, seeds=[1], baselines=True, budget={"tokens": None})
    content["base"]["world"] = {"daily_fee": 0}
    with psutil.Popen([*SWEEP_COMMAND, as_file(tmp_path, content)]) as process:
        try:
            wait_until(lambda: simlib.sql("from runs where status = 'running' and day > 0").height == 2)
            children = process.children()
            slow.set()
            assert in_flight.wait(60)
        finally:
            process.send_signal(stop)
    assert process.returncode == status
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))

    runs = load_sweep(content).runs
    assert runs["status"].to_list() == ["interrupted"] * 2
    kept = Recording.read(simlib.load(runs["run_id"][0]).folder)
    lost = len(server.requests) - len(kept.inputs) - len(kept.failures)
    assert lost <= (stop == signal.SIGKILL)


def test_the_command_keeps_a_report_and_a_notebook_for_every_run(tmp_path, outputs, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = as_file(tmp_path, {"base": {"study": "market", "days": 2}, "seeds": [1, 2]})
    done = command("sweep", path, "--set", "world.deals_per_day=3", "--run-notebooks")

    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 planned, 2 finished, 0 unfinished" in done.stdout
    assert len(list(outputs.glob("market-*/report.ipynb"))) == 2
    (report,) = outputs.glob("sweeps/trial-*.ipynb")
    shown = [out.get("data", {}) for cell in json.loads(report.read_text())["cells"] for out in cell.get("outputs", ())]
    assert sum("image/png" in data for data in shown) == 3
    assert "2 planned, 2 finished" in str(shown)
    assert "Do buyers and sellers differ?" in str(shown)


def test_the_notebook_runs_a_sweep_from_its_kernel(tmp_path, outputs):
    parameters = {"sweep": vending(), "overrides": {"seeds": [5, 6]}, "days": 2, "outputs": str(outputs)}
    execute("sweep.ipynb", parameters, Folder.outputs(tmp_path) / "out.ipynb", Folder.outputs())
    assert sorted(simlib.sql("select seed, day, status from runs").rows()) == [(5, 2, "finished"), (6, 2, "finished")]


def test_outputs_that_cannot_be_written_are_bad_input(tmp_path):
    (tmp_path / "a-file").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        run_sweep(vending(seeds=[1, 2]), outputs=tmp_path / "a-file")


@pytest.mark.parametrize("workers", [0, -1, 10**6, "two"])
def test_a_senseless_number_of_workers_is_refused(workers):
    with pytest.raises(InputError, match="workers must be"):
        run_sweep(vending(), workers=workers)


def test_two_commands_at_once_share_one_budget(serve, tmp_path):
    def slowly(request):
        time.sleep(0.1)
        return Raw(200, completion(shopkeeper(request), request, completion_tokens=100_000))

    server = serve(slowly)
    content = vending(server, 10_000, seeds=[1, 2], budget={"tokens": 12_000_000}, calls_per_endpoint=1)
    with subprocess.Popen([*SWEEP_COMMAND, as_file(tmp_path, content), "--no-notebook"]) as other:
        wait_until(lambda: server.requests)
        own = run_sweep(content, seeds=[2, 1])
    assert (own.exit_status, other.returncode) == (3, 3)
    assert own.runs["total_tokens"].min() > 2_000_000  # so both were calling
    assert 100 < len(server.requests) < 160  # each alone would make about 115
