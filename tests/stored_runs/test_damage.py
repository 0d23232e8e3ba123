"""Run folders that have lost a file, or that someone has edited."""

import json
import shutil
from pathlib import Path

import pytest

import simlib
from simlib.core.errors import DamagedRun, Diverged
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, resume, run
from tests.support.server import completion
from tests.support.sweeps import run_sweep, vending

PRICES = {"input": 1, "output": 2}


@pytest.fixture
def server(serve):
    return serve(shopkeeper)


def start(server, **changes):
    return run(days=12, memory=NO_VECTORS, model=server.model(prices=PRICES), **changes)


def edit_manifest(stored, **changes):
    file = Path(stored.folder.path, "run.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("lost", ["0000-000001", "0001-000001", "0002-000001", "000[12]-*"])
def test_a_run_with_a_lost_segment_is_damaged_and_is_not_paid_for_again(server, lost):
    paused = resume(start(server, limits={"tokens": 10_000}), limits={"tokens": 25_000})
    for segment in Path(paused.folder.path, "journal").glob(f"{lost}.jsonl"):
        segment.unlink()
    sent = len(server.requests)
    for action in (simlib.replay, lambda run: resume(run, limits={"tokens": None}), lambda run: simlib.fork(run, 1)):
        with pytest.raises(DamagedRun, match="missing"):
            action(paused)
    with pytest.warns(UserWarning, match="missing"):
        simlib.sql("from vending_days")
    assert len(server.requests) == sent


def test_an_emptied_journal_is_damaged_and_a_cut_one_keeps_what_was_paid(server):
    emptied, cut = (start(server, limits={"tokens": 40_000}) for _ in range(2))
    Path(emptied.folder.path, "journal/0001-000001.jsonl").write_text("")
    with pytest.raises(DamagedRun, match="end of the journal is missing"):
        resume(emptied)

    segment, paid, sent = Path(cut.folder.path, "journal/0001-000001.jsonl"), cut.manifest, len(server.requests)
    segment.write_bytes(segment.read_bytes()[: segment.stat().st_size // 2])
    assert f"had reached day {paid.day}" in simlib.replay(cut).differences["runs"]
    with pytest.warns(UserWarning, match="made again"):
        resume(cut, limits={"tokens": None})
    again = sum(completion({}, request)["usage"]["prompt_tokens"] + 20 for request in server.requests[sent:])
    assert cut.manifest.total_tokens == paid.total_tokens + again
    assert simlib.replay(cut).matches


def test_a_released_run_with_its_only_played_segment_lost_is_damaged(outputs):
    shutil.copytree(Path(__file__).parent / "format-1/market-paused", outputs / "old")
    edit_manifest(simlib.load("old"), day=1)
    (outputs / "old/journal/0001-000001.jsonl").unlink()
    with pytest.raises(DamagedRun, match="end of the journal is missing"):
        simlib.replay("old")


@pytest.mark.parametrize("kind", ["finished", "paused", "fork"])
def test_a_lost_manifest_is_rebuilt_from_the_journal(server, kind):
    stored = start(server, limits={"tokens": 20_000 if kind == "paused" else None})
    stored = simlib.fork(stored, 5, hint="Mind the gap.") if kind == "fork" else stored
    before, sent, file = stored.manifest, len(server.requests), Path(stored.folder.path, "run.json")
    changing = {"created_at", "updated_at", "heartbeat_at", "last_segment"}
    changing |= {"status", "end_reason", "detail"} if kind == "paused" else set()
    for content in (b"", b"\0" * 99, b"[]", None):
        file.unlink() if content is None else file.write_bytes(content)
        with pytest.warns(UserWarning, match=f"`simlib replay {stored.run_id}` rebuilds it"):
            simlib.sql("from runs")
        assert simlib.replay(stored.run_id).matches
        assert stored.manifest.model_dump(exclude=changing) == before.model_dump(exclude=changing)
    assert len(server.requests) == sent
    if kind == "paused":
        assert_same_tables(resume(stored, limits={"tokens": None}), start(server))


def test_the_manifest_of_a_run_under_older_rules_is_rebuilt_as_far_as_it_can_be(outputs):
    shutil.copytree(Path(__file__).parent / "format-1/vending-fork", outputs / "old")
    days = simlib.load("old").table("vending_days")
    (outputs / "old/run.json").write_text("")
    rebuilt = simlib.load("old")
    assert rebuilt.table("vending_days").equals(days)
    assert (rebuilt.manifest.day, rebuilt.manifest.fork_day, rebuilt.score) == (9, 4, None)
    with pytest.raises(Diverged, match=r"use simlib 0\.1\.0"):
        resume(rebuilt)


def test_odd_folders_hide_no_other_run(outputs, cli):
    sound, zoned, huge, filed = (run(days=2) for _ in range(4))
    edit_manifest(zoned, created_at="2027-01-04T12:00:00Z", heartbeat_at="2027-01-04T14:00:00+02:00", status="running")
    edit_manifest(huge, seed=2**64)
    shutil.rmtree(outputs / filed.run_id)
    (outputs / filed.run_id / "run.json").mkdir(parents=True)
    (outputs / filed.run_id / "journal").touch()
    (outputs / "loop").symlink_to("loop")
    (outputs / "dangling").symlink_to("nowhere")
    listed = cli("ls", "--format", "json")
    assert {row["run_id"] for row in json.loads(listed.stdout)} == {sound.run_id, zoned.run_id}
    assert (huge.run_id in listed.stderr, filed.run_id in listed.stderr) == (True, True)
    assert str(zoned.manifest.created_at) == str(zoned.manifest.heartbeat_at) == "2027-01-04 12:00:00"
    with pytest.warns(UserWarning, match="Damaged run"):
        assert simlib.sql("select count(*) from vending_days").item() == 4
    assert run_sweep(vending(days=2)).exit_status == 0


def test_a_stored_study_name_is_never_a_path(cli, outputs, tmp_path):
    gift = run(days=2)
    (tmp_path / "notebooks").mkdir()
    cell = {"cell_type": "code", "source": "open('ran', 'w')", "metadata": {}, "outputs": [], "execution_count": None}
    metadata = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
    notebook = {"cells": [cell], "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    Path(gift.folder.path, "report.ipynb").write_text(json.dumps(notebook))
    edit_manifest(gift, study=f"../outputs/{gift.run_id}/report")
    for command, *options in (["resume"], ["replay"], ["fork", "--day", "1"]):
        done = cli(command, gift.run_id, *options, cwd=tmp_path)
        assert (done.returncode, "study that is unknown here" in done.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()
    assert gift.run_id in cli("ls").stdout


def test_an_empty_claim_file_is_named(server):
    paused = start(server, limits={"tokens": 10_000})
    Path(paused.folder.path, "journal/0001.claim").touch()
    with pytest.raises(DamagedRun, match=r"journal/0001\.claim cannot be read"):
        resume(paused)


@pytest.mark.parametrize("lost", [["run.json"], ["run.json", "journal/0000-000001.jsonl"], ["run.json", "journal/*"]])
def test_a_damaged_run_stays_in_a_sweeps_budget(server, outputs, lost):
    content = vending(server, 8, seeds=[1, 2], calls_per_endpoint=1)
    first = run_sweep(content)
    for pattern in lost:
        for file in (outputs / first.runs["run_id"][0]).glob(pattern):
            file.write_text("")
    sent = len(server.requests)
    again = run_sweep(content, seeds=[1, 2, 3], budget={"tokens": first.spend.tokens})
    assert (again.runs["end_reason"][2], len(server.requests)) == ("sweep_budget", sent)
