import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import simlib
from simlib.core.errors import InputError
from simlib.store.folder import Folder
from simlib.store.journal import Recording
from simlib.sweeps import load_sweep
from tests.support.cluster import WORKER_KEY, WORKER_KEY_ENV
from tests.support.responders import shopkeeper
from tests.support.runs import assert_same_tables
from tests.support.sweeps import SWEEP_COMMAND, Crowd, as_file, let_the_lease_run_out, run_sweep, vending, wait_until


def test_a_killed_worker_costs_no_run_and_doubles_none(bucket, dask, outputs, serve, monkeypatch):
    has_died = threading.Event()

    def respond(request):
        if len(server.requests) == 8:
            has_died.wait(120)
        return shopkeeper(request)

    server = serve(respond)
    # With one call at a time, the sweep can go on only if the dead worker's place at the endpoint is freed.
    content = vending(server, 8, {"api_key_env": WORKER_KEY_ENV}, seeds=[1, 2, 3], baselines=True, calls_per_endpoint=1)
    folder = Folder.outputs(bucket)
    assert len(set(dask.run(os.getcwd).values()) | {os.getcwd()}) == 3  # noqa: PTH109
    assert WORKER_KEY_ENV not in os.environ
    worker_by_key = {f"Bearer {key}": worker for worker, key in dask.run(os.getenv, WORKER_KEY_ENV).items()}

    with ThreadPoolExecutor(1) as pool:
        execution = pool.submit(run_sweep, content, scheduler=dask.scheduler.address)
        try:
            wait_until(lambda: len(server.requests) == 8)
            wait_until(lambda: simlib.sql("from model_calls").height == 7)
            dead = worker_by_key[server.headers[7]["authorization"]]
            os.kill(dask.run(os.getpid)[dead], signal.SIGKILL)
        finally:
            has_died.set()
        wait_until(lambda: dead not in dask.nthreads())
        time.sleep(2)  # its runs are tried again, and find their leases held
        assert not folder.fs.glob(f"{folder.path}/*/journal/0002.claim")
        for run_id in simlib.sql("select run_id from runs where status = 'running'")["run_id"]:
            let_the_lease_run_out(folder / run_id)
        spread = execution.result()

    assert spread.counts == {"planned": 6, "finished": 6, "unfinished": 0}
    run_ids = spread.runs["run_id"].to_list()
    assert sorted(folder.sizes()) == sorted([*run_ids, "sweeps"])
    assert any((folder / run_id / "journal/0002.claim").exists() for run_id in run_ids)
    # Only the call that was in flight is made twice.
    assert len(server.requests) == 1 + sum(len(Recording.read(folder / run_id).inputs) for run_id in run_ids)
    assert {headers["authorization"] for headers in server.headers} <= worker_by_key.keys()
    assert not any(WORKER_KEY.encode() in content for content in folder.fs.cat(folder.fs.find(folder.path)).values())

    monkeypatch.setenv(WORKER_KEY_ENV, WORKER_KEY)
    local = run_sweep(content, outputs=outputs)
    for run_id in local.runs["run_id"]:
        assert_same_tables(simlib.load(run_id, outputs=bucket), simlib.load(run_id, outputs=outputs))
    for name, table in local.tables().items():
        assert table.equals(spread.tables()[name]), name


def test_workers_share_one_budget_and_one_cap(bucket, dask, serve):
    crowd = Crowd(shopkeeper, gather=2)
    server = serve(crowd)
    content = vending(server, 30, seeds=[1, 2, 3, 4], budget={"tokens": 40_000}, calls_per_endpoint=2)

    result = run_sweep(content, scheduler=dask.scheduler.address, workers=4)

    assert result.runs["end_reason"].to_list() == ["sweep_budget"] * 4
    assert 30_000 < result.spend.tokens < 42_000
    assert crowd.most == 2


def test_workers_stop_calling_when_the_command_is_stopped(bucket, dask, serve, tmp_path):
    server = serve(shopkeeper)
    content = vending(server, 5000, seeds=[1, 2], budget={"tokens": None})
    content["base"]["world"] = {"daily_fee": 0}
    command = [as_file(tmp_path, content), "--no-notebook", "--scheduler", dask.scheduler.address]
    with subprocess.Popen([*SWEEP_COMMAND, *command]) as process:
        try:
            wait_until(
                lambda: len(server.requests) > 5 and simlib.sql("from runs where status = 'running'").height == 2
            )
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 3
    assert load_sweep(content).runs["status"].to_list() == ["interrupted"] * 2


def test_a_key_that_the_workers_lack_stops_the_sweep_before_any_run(bucket, dask, serve, monkeypatch):
    monkeypatch.setenv("KEY_OF_THIS_MACHINE", "sk-that-must-not-travel")
    server = serve(shopkeeper)
    with pytest.raises(InputError, match=r"On the worker at .*KEY_OF_THIS_MACHINE is not set"):
        run_sweep(vending(server, model={"api_key_env": "KEY_OF_THIS_MACHINE"}), scheduler=dask.scheduler.address)
    assert not server.requests
    assert not Folder.outputs(bucket).sizes()


def test_workers_that_cannot_see_the_outputs_are_refused(dask, tmp_path):
    with pytest.raises(InputError, match="cannot see the runs"):
        run_sweep(vending(), scheduler=dask.scheduler.address, outputs=f"memory://{tmp_path.name}")
