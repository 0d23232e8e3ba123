"""A run is described by all of its days, and by everyone who played in it."""

import re
import shlex

import pytest

import simlib
from simlib.models.settings import ModelSettings
from simlib.runs.api import run_once
from simlib.runs.params import load_params, parse_assignments
from simlib.store.folder import Folder
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS, assert_same_tables, resume, run

OPERATOR = "operator (scripted, not an LLM)"


def fork(parent, day, **changes):
    return simlib.fork(parent, day, progress=False, **changes)


def described(stored):
    manifest = stored.manifest
    return manifest.rules_digest, manifest.model, manifest.scripted


def test_days_under_other_rules_are_part_of_a_forks_rules(outputs):
    standard, free = run(days=8), run(days=8, world={"daily_fee": 0})
    late, later = (fork(free, day, **{"world.daily_fee": 2}) for day in (6, 7))
    assert len({stored.manifest.rules_digest for stored in (standard, free, late, later)}) == 4
    assert described(fork(free, 0, **{"world.daily_fee": 2})) == described(fork(standard, 5)) == described(standard)
    assert described(fork(late, 7)) == described(late)

    before = described(late)
    (outputs / late.run_id / "run.json").unlink()
    assert described(simlib.load(late.run_id)) == before


@pytest.mark.parametrize(
    ("params", "day", "end", "is_plain"),
    [
        ({}, 5, {"days": 9}, True),
        ({}, 2, {"days": 3}, True),
        ({"limits": {"messages": 500}}, 4, {"limits": {"messages": None}}, True),
        ({}, 4, {"days": 3}, False),
        ({"world": {"tell_horizon": True}}, 4, {"days": 9}, False),
        ({"study": "market"}, 5, {"days": 9}, True),
        ({"study": "market"}, 7, {"days": 9}, False),  # no deal was opened on days 6 and 7
    ],
)
def test_a_fork_that_moves_the_end_is_a_plain_run_unless_the_old_end_had_an_effect(params, day, end, is_plain):
    moved, plain = fork(run(days=5, **params), day, **end), run(**{"days": 5} | params | end)
    assert (described(moved) == described(plain)) == is_plain
    assert simlib.replay(moved).matches
    if is_plain:
        assert_same_tables(moved, plain)


def test_a_run_names_everyone_who_played(serve):
    model = serve(shopkeeper).model()
    taken_over = fork(run(days=5, memory=NO_VECTORS), 3, model=model)
    assert described(taken_over)[1:] == (f"{OPERATOR} to day 3, then test-model", False)
    assert simlib.replay(taken_over).matches
    helped = run(days=1, memory=NO_VECTORS, agents={"sub_agent": {"model": model}})
    assert described(helped)[1:] == (f"{OPERATOR} + sub_agent: test-model", False)
    for helper, name in (("small", "test-model + sub_agent: small"), ("test-model", "test-model")):
        assert load_params(None, {"model": model, "agents.sub_agent.model.name": helper}).label == name


def test_the_fork_that_a_refused_resume_names_gives_the_run_that_was_meant(serve):
    params = {"days": 8, "memory": NO_VECTORS, "model": serve(shopkeeper).model()}
    paused = run(**params, limits={"tokens": 15_000})
    with pytest.raises(simlib.InputError, match=r"not limits\.messages") as refusal:
        resume(paused, **{"limits.messages": 30})
    _, _, run_id, _, day, _, assignment = shlex.split(re.search("simlib fork .*", str(refusal.value))[0])
    capped = fork(run_id, int(day), **parse_assignments([assignment, "limits.tokens=null"]))
    assert described(capped) == described(run(**params, limits={"messages": 30}))


def test_the_api_in_force_counts_and_not_its_spelling(serve, monkeypatch):
    old, new = serve(shopkeeper), serve(shopkeeper)
    by_address = property(lambda model: model.api or ("responses" if model.url == new.url else "chat"))
    monkeypatch.setattr(ModelSettings, "chosen_api", by_address)
    models = (old.model(), old.model(api="chat"), new.model(api="chat"), new.model(), old.model(api="responses"))
    ids = [simlib.load_sweep({"base": {"study": "vending", "model": model}}).runs["run_id"][0] for model in models]
    assert ids[0] == ids[1] == ids[2] != ids[3] == ids[4]

    paused = run(days=4, memory=NO_VECTORS, model=old.model(), limits={"tokens": 10_000})
    with pytest.raises(simlib.InputError, match=r"--set model\.api=chat\. To change it"):
        resume(paused, model={"base_url": new.url})
    assert resume(paused, model={"base_url": new.url, "api": "chat"}, limits={"tokens": None}).status == "finished"


@pytest.mark.parametrize("key", ["model", "agents.sub_agent.model"])
def test_a_notebook_asks_what_a_second_address_means(serve, key):
    first, second = serve(shopkeeper), serve(shopkeeper)

    def run_all(model, **options):
        values = {"days": 8, "memory": NO_VECTORS, "model": first.model(), key: model}
        return run_once(load_params(None, values), Folder.outputs(), 1, **options).run_id

    stored = run_all(first.model())
    with pytest.raises(simlib.InputError, match="moved = True") as question:
        run_all(second.model())
    assert not second.requests
    assert run_all(second.model(label=re.search(f'"label": "(.*)" to {key}', str(question.value))[1])) != stored
    sent = len(second.requests)
    assert run_all(second.model(), moved=True) == run_all(second.model()) == stored
    assert len(second.requests) == sent > 0
