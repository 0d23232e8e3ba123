"""Shorthands for making and comparing runs."""

import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

import simlib
import simlib.cli
from simlib.store.compare import differences


def run(study="vending", **params):
    return simlib.run({"study": study, **params}, progress=False)


def resume(stored, **changes):
    return simlib.resume(stored, progress=False, **changes)


def command(*words):
    """The `simlib` command, without the second that a process of its own takes to start."""
    with (
        patch.object(sys, "argv", ["simlib", *map(str, words)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ended,
    ):
        simlib.cli.main()
    return subprocess.CompletedProcess(words, ended.value.code, out.getvalue(), errors.getvalue())


def assert_same_tables(left, right, **options):
    assert (left.status, right.status) == ("finished", "finished")
    assert differences(left.tables(), right.tables(), **options) == {}


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_well_formed(request):
    """What hosted endpoints insist on."""
    assert request["messages"][0]["role"] == "system"
    assert request["messages"][1]["role"] == "user"
    awaited, seen = [], set()
    for message in request["messages"]:
        if message["role"] == "tool":
            assert message["tool_call_id"] == awaited.pop(0)
        else:
            assert not awaited
            awaited = [call["id"] for call in message.get("tool_calls", ())]
            assert all(awaited)
            assert seen.isdisjoint(awaited)
            assert len(set(awaited)) == len(awaited)
            seen.update(awaited)
        assert message["content"] or awaited
    assert not awaited


PLAIN = {"tastes": {"sales_spread": 0, "price_spread": 0}}
# The vector store needs a download, which only the tests of that store should wait for.
NO_VECTORS = {"stores": ["scratchpad", "kv"]}
