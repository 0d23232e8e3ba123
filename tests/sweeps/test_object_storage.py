import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

import simlib
from simlib.core.errors import InputError, Paused, RunBusy
from simlib.runs.create import create_run
from simlib.runs.params import load_params
from simlib.runs.runner import OpenRun, drive
from simlib.store import ownership
from simlib.store.folder import Folder
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest
from simlib.store.ownership import LeaseOwner
from tests.support.browser import CHROMIUM, chromium, served, watched_page
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, resume, run
from tests.support.sweeps import let_the_lease_run_out, wait_until


@pytest.fixture
def asleep(bucket, monkeypatch):
    """The owner of a run, three days in, whose heartbeat does not come."""
    monkeypatch.setattr(LeaseOwner, "sync_seconds", 3600)
    folder = create_run(Folder.outputs(bucket), load_params({"study": "vending", "days": 12}))
    owner = OpenRun(folder)
    for _ in range(3):
        owner.engine.play_day()
    owner.engine.journal.writer.sync()
    return owner, folder


def test_a_run_in_a_bucket_pauses_resumes_replays_and_forks_as_on_disk(bucket, outputs, serve, cli, monkeypatch):
    monkeypatch.setattr(ownership, "SEGMENT_BYTES", 2000)
    monkeypatch.setattr(LeaseOwner, "sync_seconds", 0.02)
    params = {"study": "vending", "days": 9, "model": serve(shopkeeper).model(), "memory": NO_VECTORS}
    on_disk = simlib.run(params, outputs=outputs, progress=False)

    stored = run(**params, limits={"tokens": 25_000})
    assert stored.status == "paused"
    assert 0 < stored.table("vending_days").height < 9
    resumed = cli("resume", stored.run_id, "--no-notebook", "--set", "limits.tokens=null", "--outputs", bucket)

    assert resumed.returncode == 0, resumed.stderr
    assert_same_tables(stored, on_disk)
    assert simlib.replay(stored).matches
    fork = simlib.fork(stored, 4, player="idle", progress=False)
    assert_same_tables(fork, simlib.fork(on_disk, 4, player="idle", progress=False))
    assert [row["run_id"] for row in json.loads(cli("ls", "--format", "json").stdout)] == [stored.run_id, fork.run_id]
    assert dict(simlib.sql("select run_id, max(day) from vending_days group by all").rows()) == {
        stored.run_id: 9,
        fork.run_id: 9,
    }


def test_a_live_lease_keeps_others_out(asleep):
    _, folder = asleep
    with pytest.raises(RunBusy, match="lease ends within 30 seconds"):
        drive(folder)
    assert simlib.load(folder.name).status == "running"
    let_the_lease_run_out(folder)
    assert simlib.load(folder.name).status == "interrupted"


def test_of_many_who_claim_one_attempt_one_gets_it(bucket):
    folder = create_run(Folder.outputs(bucket), load_params({"study": "vending", "days": 1}))
    with ThreadPoolExecutor(6) as pool:
        claims = [pool.submit(LeaseOwner, folder, 1, {}) for _ in range(6)]
    assert sorted(type(claim.exception()).__name__ for claim in claims) == ["NoneType"] + ["RunBusy"] * 5


def test_a_superseded_owner_is_stopped_and_its_late_rows_do_not_count(asleep, outputs):
    owner, folder = asleep
    let_the_lease_run_out(folder)
    successor = resume(folder.name)

    with pytest.raises(Paused, match="took this run over"):
        owner.advance()

    assert b'"day":12' in (folder / "journal/0001-000001.jsonl").read()
    assert simlib.replay(successor).matches
    assert_same_tables(successor, simlib.run({"study": "vending", "days": 12}, outputs=outputs, progress=False))


def test_an_owner_that_wakes_in_mid_heartbeat_cannot_undo_its_successor(asleep, monkeypatch):
    owner, folder = asleep
    replace = Folder.replace

    def sleep_through_the_lease(self, content, tag):
        monkeypatch.setattr(Folder, "replace", replace)
        let_the_lease_run_out(folder)
        drive(folder)
        return replace(self, content, tag)

    monkeypatch.setattr(Folder, "replace", sleep_through_the_lease)
    with pytest.raises(Paused, match="took this run over"):
        owner.engine.journal.writer.sync()
    assert Manifest.read(folder).status == "finished"


def test_a_lost_machine_loses_only_the_replies_since_its_last_upload(bucket, serve):
    go_on, died = threading.Event(), threading.Event()

    def respond(request):
        if len(server.requests) == 6:
            go_on.wait(120)
        if len(server.requests) == 9:
            died.wait(120)
        return shopkeeper(request)

    server = serve(respond)
    params = {"study": "vending", "days": 8, "model": server.model(), "memory": NO_VECTORS}
    folder = create_run(Folder.outputs(bucket), load_params(params))
    with subprocess.Popen([sys.executable, "-m", "simlib", "resume", folder.name, "--no-notebook"]) as machine:
        try:
            # The upload comes by the clock, even while the run waits for a reply.
            wait_until(lambda: Manifest.read(folder).total_tokens and len(Recording.read(folder).inputs) == 5)
            go_on.set()
            wait_until(lambda: len(server.requests) == 9)
        finally:
            machine.kill()
            go_on.set()
            died.set()
    kept = len(Recording.read(folder).inputs)
    let_the_lease_run_out(folder)

    resumed = resume(folder.name)

    assert kept >= 5
    assert len(server.requests) - 9 == resumed.table("model_calls").height - kept
    assert_same_tables(resumed, run(**params))


def test_the_monitor_follows_a_run_in_a_bucket(asleep, bucket, need):
    need(CHROMIUM, "chromium is not on PATH")
    owner, _ = asleep
    with served("monitor", "--outputs", bucket) as server, chromium() as browser, watched_page(browser) as page:
        page.goto(server.url)
        expect(page.get_by_text("of 12").first).to_be_visible()
        owner.advance()
        expect(page.get_by_text("12 of 12").first).to_be_visible()
        expect(page.locator("canvas").first).to_be_visible()
        page.goto("about:blank")


def test_a_missing_bucket_is_not_an_empty_folder(bucket):
    with pytest.raises(InputError, match=r"s3://no-such-bucket/runs.*does not exist"):
        simlib.sql("from runs", outputs="s3://no-such-bucket/runs")


def test_a_refused_key_is_bad_input(bucket, cli, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    listed = cli("ls")
    assert listed.returncode == 2
    assert listed.stderr.startswith(f"Error: Cannot use {bucket}")
    assert "not-the-secret" not in listed.stderr


def test_a_key_in_the_url_is_refused_and_not_repeated():
    with pytest.raises(InputError, match="cannot hold a key") as refusal:
        Folder.outputs("memory://name:hunter2@bucket/runs")
    assert "hunter2" not in str(refusal.value)
