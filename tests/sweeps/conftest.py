import os
import uuid
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import cluster

_HOW = "run the tests under: python -m tests.support.cluster make test"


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
