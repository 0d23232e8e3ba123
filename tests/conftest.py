import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from simlib.core.startup import hurry_imports

pytest.register_assert_rewrite("tests.support")

from tests.support.server import ModelServer  # noqa: E402

hurry_imports()

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def outputs(tmp_path, monkeypatch):
    """Each test has its own outputs folder, and none can reach a real key."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("SIMLIB_OUTPUTS", str(tmp_path / "outputs"))
    return tmp_path / "outputs"


@pytest.fixture
def serve():
    """Starts loopback model servers: `serve(respond)`."""
    servers = []

    def start(respond):
        servers.append(ModelServer(respond))
        return servers[-1]

    yield start
    for server in servers:
        server.close()
        assert not server.errors


@pytest.fixture
def cli():
    """Runs the `simlib` command in another process."""

    def run(*words, **options):
        command = [sys.executable, "-m", "simlib", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run


@pytest.fixture
def need():
    """`need(found, reason)` skips on a user's machine. CI provides everything, so there it fails."""

    def check(found, reason):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        return found

    return check
