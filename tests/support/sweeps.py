"""Shorthands for small sweeps."""

import json
import sys
import threading
import time
from datetime import timedelta

from simlib import sweeps
from simlib.store.manifest import MANIFEST, Manifest
from simlib.store.ownership import LEASE_SECONDS
from tests.support.runs import NO_VECTORS

# `simlib sweep`, with Ctrl-C working even if the tests run as a background job, which ignores it.
SWEEP_COMMAND = [
    *(sys.executable, "-c"),
    "import signal, simlib.cli; signal.signal(signal.SIGINT, signal.default_int_handler); simlib.cli.main()",
    "sweep",
]


def vending(server=None, days=4, model=None, **keys):
    """A sweep file's content. With a server, its model plays and there are no baselines unless asked for."""
    base = {"study": "vending", "days": days}
    if server is None:
        return {"base": base} | keys
    return {"base": base | {"model": server.model(**model or {}), "memory": NO_VECTORS}, "baselines": False} | keys


def run_sweep(content, **options):
    return sweeps.sweep(content, progress=False, **options)


def as_file(folder, content, name="trial.yaml"):
    (folder / name).write_text(json.dumps(content))
    return folder / name


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def let_the_lease_run_out(run):
    """Of a run in a bucket. An owner that is alive renews it."""
    stored = run / MANIFEST
    tag, manifest = stored.tag(), Manifest.read(run)
    manifest.heartbeat_at -= timedelta(seconds=LEASE_SECONDS)
    stored.replace(manifest.model_dump_json().encode(), tag)


class Crowd:
    """A responder that counts the calls in flight. It holds the first ones until `gather` have come."""

    def __init__(self, respond, gather=1):
        self._respond, self._gather, self._changed = respond, gather, threading.Condition()
        self.now = self.most = 0

    def __call__(self, request):
        with self._changed:
            self.now += 1
            self.most = max(self.most, self.now)
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.most >= self._gather, timeout=60)
        try:
            time.sleep(0.01)  # room for a call too many to arrive
            return self._respond(request)
        finally:
            with self._changed:
                self.now -= 1
