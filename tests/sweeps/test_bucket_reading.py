"""Judging and exporting a run that is kept in a bucket."""

import json

import pytest

import simlib
from simlib.core.errors import Paused
from tests.support.runs import NO_VECTORS, run
from tests.test_judge import finds_mail, judge, questions, turns_of, turns_read


def test_a_run_in_a_bucket_is_judged_in_two_goes_and_exported(bucket, serve, tmp_path):
    server, result = serve(finds_mail), run(days=3, memory=NO_VECTORS)
    asked = questions(server, agents=["main"])
    with pytest.raises(Paused):
        judge(result, asked, limits={"tokens": 2000})
    labels = judge(result.run_id, asked)
    assert turns_read(server) == turns_of(result)
    log = json.loads(simlib.export(result.run_id, "inspect", tmp_path / "log.json").read_text())
    assert sum("labels" in message["metadata"] for message in log["samples"][0]["messages"]) == labels.height > 0
