"""A real S3 server, Dask scheduler and two workers on loopback, for as long as a command runs.

    python -m tests.support.cluster make test

It needs SeaweedFS's `weed` on the PATH. The command finds the cluster through its environment.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

BUCKET = "simlib-tests"
SCHEDULER, S3_ENDPOINT, SCRATCH = "SIMLIB_TEST_SCHEDULER", "SIMLIB_TEST_S3", "SIMLIB_TEST_CLUSTER_FOLDER"
# Only the workers have this variable, and each has its own value.
WORKER_KEY_ENV, WORKER_KEY = "SIMLIB_TEST_WORKER_KEY", "sk-known-only-to-"

_HOST = "127.0.0.1"
_ACCESS_KEY, _SECRET_KEY = "test-access-key", "test-secret-key"


def s3_environment(endpoint):
    """With these, botocore reads no file and asks no other address for credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": _ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": ",".join(filter(None, [_HOST, os.environ.get("NO_PROXY")])),
    }


def free_ports(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


@contextmanager
def _service(folder, command, **variables):
    folder.mkdir()
    with (folder / "log").open("w") as log:
        options = {"cwd": folder, "stdout": log, "stderr": log, "start_new_session": True}
        process = subprocess.Popen(command, env=os.environ | variables, **options)
    try:
        yield
    except Exception:
        print(f"--- {folder.name}\n{(folder / 'log').read_text()[-3000:]}", file=sys.stderr)
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _weed(scratch, s3_port, ports):
    credentials = [{"accessKey": _ACCESS_KEY, "secretKey": _SECRET_KEY}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (scratch / "s3.json").write_text(json.dumps({"identities": [identity]}))
    listeners = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    return [
        *("weed", "server", "-dir=.", f"-ip={_HOST}", f"-ip.bind={_HOST}", "-master.telemetry=false"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=100MiB"),
        *("-s3", f"-s3.config={scratch / 's3.json'}", f"-s3.port={s3_port}", "-s3.port.iceberg=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in zip([*listeners, "s3.port.grpc"], ports, strict=True)),
    ]


def _make_bucket(port):
    import s3fs

    deadline = time.monotonic() + 120
    while True:
        try:
            socket.create_connection((_HOST, port)).close()
            store = s3fs.S3FileSystem(skip_instance_cache=True)
            store.makedirs(BUCKET, exist_ok=True)
            return store.pipe_file(f"{BUCKET}/ready", b"ready")
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def main(command):
    from distributed import Client

    s3_port, scheduler_port, *weed_ports = free_ports(9)
    endpoint, scheduler = f"http://{_HOST}:{s3_port}", f"tcp://{_HOST}:{scheduler_port}"
    os.environ.update(s3_environment(endpoint))
    dask = [sys.executable, "-m", "dask"]
    private = ["--host", _HOST, "--no-dashboard", "--dashboard-address", f"{_HOST}:0"]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="simlib-cluster-")))
        stack.enter_context(_service(scratch / "storage", _weed(scratch, s3_port, weed_ports)))
        stack.enter_context(
            _service(scratch / "scheduler", [*dask, "scheduler", *private, "--port", str(scheduler_port)])
        )
        for name in ("worker-1", "worker-2"):
            worker = [*dask, "worker", scheduler, *private, "--nthreads", "1", "--local-directory", "."]
            stack.enter_context(
                _service(scratch / name, [*worker, "--memory-limit", "0"], **{WORKER_KEY_ENV: WORKER_KEY + name})
            )
        _make_bucket(s3_port)
        with Client(scheduler, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        found_by = {SCHEDULER: scheduler, S3_ENDPOINT: endpoint, SCRATCH: str(scratch)}
        return subprocess.run(command, env=os.environ | found_by).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
