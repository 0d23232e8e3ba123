import os
import uuid
from pathlib import Path

import pytest
from filelock import FileLock

from simlib.sweeps.job import advance
from simlib.sweeps.local import ThisMachine
from tests.support import cluster

_HOW = "run the tests under: python -m tests.support.cluster make test"


@pytest.fixture(autouse=True)
def scripted_runs_in_threads(request, monkeypatch):
    """Starting a process takes longer than these short runs do. A test of the processes asks for `processes`."""
    if "processes" not in request.fixturenames:
        monkeypatch.setattr(ThisMachine, "run", lambda machine, job: advance(job, machine._gate))


@pytest.fixture
def processes():
    """Scripted runs get processes of their own, as a user's do."""


@pytest.fixture
def bucket(need, monkeypatch):
    """An outputs folder of the test's own, on the loopback S3 server."""
    endpoint = need(os.environ.get(cluster.S3_ENDPOINT), f"no S3 server; {_HOW}")
    for name, value in cluster.s3_environment(endpoint).items():
        monkeypatch.setenv(name, value)
    url = f"s3://{cluster.BUCKET}/{uuid.uuid4().hex}"
    monkeypatch.setenv("SIMLIB_OUTPUTS", url)
    return url


@pytest.fixture
def dask(need):
    """A client of the loopback scheduler. Tests take turns, since some kill its workers."""
    address = need(os.environ.get(cluster.SCHEDULER), f"no Dask scheduler; {_HOW}")
    from distributed import Client

    with FileLock(Path(os.environ[cluster.SCRATCH]) / "turn"), Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client
