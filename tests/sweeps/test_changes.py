"""What a sweep does with its stored runs after its file, its prompts, its server or simlib has changed."""

import re
import shutil
from pathlib import Path

import pytest

import simlib
from simlib.core.errors import InputError
from simlib.core.yaml_files import parse_yaml
from simlib.environments.vending.world.catalogue import DATA
from simlib.sweeps import estimate_sweep, load_sweep, sweep_notebook
from tests.support.responders import shopkeeper
from tests.support.runs import command, resume
from tests.support.server import Raw, completion
from tests.support.sweeps import as_file, run_sweep, vending

RELEASED = Path(__file__).parents[1] / "stored_runs/format-1"


@pytest.fixture
def server(serve):
    return serve(shopkeeper)


def small(server, **keys):
    return vending(server, 2, {"prices": {"input": 100, "output": 100}}, **{"seeds": [1, 2]} | keys)


def test_a_second_address_is_asked_about_and_never_shown_the_firsts_runs(server, serve, tmp_path):
    second = serve(shopkeeper)
    first = run_sweep(small(server))
    for seeds in ([1, 2], [3]):
        with pytest.raises(InputError, match=f"In 2 stored runs, model .* from {server.url}") as question:
            run_sweep(small(second, seeds=seeds))
    assert not second.requests
    read = load_sweep(small(second))
    assert (read.counts["finished"], read.spend.tokens, read.scores.height) == (0, 0, 0)
    assert set(read.apart["why"]) == {f"another server: {server.url}"}

    advice = re.search(r"add (--set \S+)", str(question.value))[1].split()
    done = command("sweep", as_file(tmp_path, small(second, name="sweep")), *advice, "--no-notebook")
    assert (done.returncode, len(second.requests)) == (0, len(server.requests)), done.stderr

    assert run_sweep(small(second), moved=True).runs.equals(first.runs)
    assert load_sweep(small(second)).runs.equals(first.runs)
    assert run_sweep(small(second, seeds=[1, 2, 3])).counts["finished"] == 3


def test_two_addresses_in_one_grid_are_told_how_to_be_compared(server, serve):
    second = serve(shopkeeper)
    run_sweep(small(server))
    sent = len(server.requests)
    with pytest.raises(InputError, match="give one a label") as refusal:
        run_sweep(small(server, grid={"model.base_url": [server.url, second.url]}))
    grid = parse_yaml(str(refusal.value).splitlines()[-1], "the advice")
    both = run_sweep(small(server, grid=grid))
    assert set(both.runs["setting"]) == {"test-model", f"test-model@{second.url.split('/')[2]}"}
    assert len(server.requests) == len(second.requests) == sent


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"days": 3}, "days from 2 to 3"),
        ({"model.max_tokens": 900}, "model.max_tokens from null to 900"),
        ({"model.label": "mine"}, "model.label from null to 'mine'"),
        ({"days": 3, "seeds": [7]}, "days from 2 to 3"),
    ],
)
def test_an_edit_that_leaves_paid_runs_behind_stops_the_sweep_once(server, edit, said):
    spend = run_sweep(small(server)).spend
    sent = len(server.requests)
    message = rf"2 paid runs are left behind \({spend.tokens:,} tokens, \${spend.cost_usd:.2f}.*What changed: {said}\."
    with pytest.raises(InputError, match=message):
        run_sweep(small(server), **edit)
    assert re.search(message, repr(estimate_sweep(small(server), **edit)))
    assert run_sweep(small(server)).exit_status == 0
    assert len(server.requests) == sent

    assert run_sweep(small(server, budget={"tokens": 1}), leave_behind=True, **edit).exit_status == 3
    whole = run_sweep(small(server), **edit)
    assert (whole.exit_status, set(whole.apart["why"])) == (0, {f"left behind: {said}"})


def test_the_command_and_the_notebook_stop_too(server, tmp_path):
    path = as_file(tmp_path, small(server))
    run_sweep(path)
    sent, words = len(server.requests), ("sweep", path, "--set", "days=3", "--no-notebook")
    stopped = command(*words)
    assert (stopped.returncode, "add --leave-behind" in stopped.stderr) == (2, True)
    cells = {"sweep": str(path), "overrides": {"days": 3}}
    with pytest.raises(InputError, match="left behind"):
        sweep_notebook(cells)
    with pytest.raises(InputError, match="must be True or False"):
        sweep_notebook(cells | {"leave_behind": "false"})
    assert len(server.requests) == sent
    assert sweep_notebook(cells | {"leave_behind": True}).exit_status == 0


@pytest.mark.parametrize(("file", "said"), [("prompts/reminder.jinja", "the wording"), ("mine.yaml", "a data file")])
def test_an_edited_file_is_noticed_under_any_name_of_the_sweep(server, tmp_path, file, said):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts/reminder.jinja").write_text("Call a tool at keystone-")
    files = {"prompts": str(tmp_path / "prompts")}
    files["world.suppliers"] = str(shutil.copy(DATA / "suppliers.yaml", tmp_path / "mine.yaml"))
    run_sweep(small(server), **files)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace("keystone-", "capstone-"))
    with pytest.raises(InputError, match=rf"What changed: {said}\."):
        run_sweep(small(server, name="renamed"), **files)


def test_the_runs_that_a_release_stored_are_told_of(server, outputs):
    shutil.copytree(RELEASED / "vending-finished", outputs / "vending-0123456789ab-s1-r1")
    old = simlib.load("vending-0123456789ab-s1-r1").manifest
    message = rf"1 paid run is left behind \({old.total_tokens:,} tokens.*the rules, since version 1 in simlib 0\.1\.0"
    with pytest.raises(InputError, match=message):
        run_sweep(small(server), **{"model.name": old.model})


def test_what_leaves_no_paid_run_behind_is_not_asked_about(server):
    windows = "grid.context.max_tokens"
    for changes in (
        {"seeds": [1]},
        {"seeds": [2]},
        {"seeds": [1], "repeats": 2},
        {"seeds": [1], windows: [30_000, 9000]},
        {"seeds": [1], windows: [9000]},
        {"seeds": [3], windows: [9000]},
        {"seeds": [1], "model.name": "another"},
        {"seeds": [1], "name": "another question", "days": 1},
        {"seeds": [1], "model": None},
        {"seeds": [1], "model": None, "days": 1},
    ):
        assert run_sweep(small(server), **changes).exit_status == 0


@pytest.mark.parametrize(("by_hand", "in_file"), [(True, 50), (True, 900), (False, 900)])
def test_a_run_that_its_output_cap_paused_goes_on_with_a_higher_one(serve, by_hand, in_file):
    def respond(request):
        if request["max_tokens"] > 50 or len(request["messages"]) < 4:
            return shopkeeper(request)
        cut = completion({"role": "assistant", "content": ""}, request, completion_tokens=50)
        cut["choices"][0]["finish_reason"] = "length"
        return Raw(200, cut)

    content = vending(serve(respond), 2, {"max_tokens": 50})
    [(run_id, reason)] = run_sweep(content).runs.select("run_id", "end_reason").rows()
    assert reason == "output_cap"
    if by_hand:
        resume(run_id, **{"model.max_tokens": 900})
    for _ in range(2):
        runs = run_sweep(content, **{"model.max_tokens": in_file}).runs
        assert runs.select("run_id", "status").rows() == [(run_id, "finished")]


def test_a_run_that_a_resume_gave_other_settings_belongs_to_those(server):
    content = vending(server, 2, {"temperature": 1})
    [run_id] = run_sweep(content, **{"limits.tokens": 1}).runs["run_id"]
    resume(run_id, **{"model.temperature": 0, "limits.tokens": None})
    assert load_sweep(content).counts["finished"] == 0
    assert load_sweep(content, **{"model.temperature": 0}).runs["run_id"].to_list() == [run_id]
