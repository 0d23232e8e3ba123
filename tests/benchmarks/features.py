"""Each feature through each interface, on a usual input and on one ten times the size."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median

import anyio
from marimo._runtime.params import QueryParams
from mcp import Client, StdioServerParameters

import simlib
from simlib.apps.monitor import Monitor
from simlib.environments.registry import presentation_of
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer

QUERY = "select product, sum(revenue) from sales group by 1"
SEED = 77


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cli(*words):
    return seconds(
        lambda: subprocess.run([sys.executable, "-m", "simlib", *map(str, words)], check=True, capture_output=True)
    )


def runs(scale):
    days, made = 365 * scale, []
    times = {"run, Python": seconds(lambda: made.append(simlib.run(days=days, seed=SEED, progress=False)))}
    run, settings = made[0], ("--set", f"days={days}", "--set", f"seed={SEED}")
    return times | {
        "run, CLI": cli("run", "--no-notebook", *settings),
        "run, CLI through papermill": cli("run", *settings),
        "replay, Python": seconds(lambda: simlib.replay(run)),
        "replay, CLI": cli("replay", run.run_id),
        "fork at half, Python": seconds(lambda: simlib.fork(run, days // 2, hint="Hello.", progress=False)),
        "fork at half, CLI": cli("fork", run.run_id, "--day", days // 2, "--no-notebook"),
        "sql, Python": min(seconds(lambda: simlib.sql(QUERY)) for _ in range(2)),
        "sql, CLI": cli("sql", QUERY),
    }


def resumes(scale):
    """A model run that paused near its end, so that the time is that of restoring it."""
    server = ModelServer(shopkeeper, keep_requests=False)
    params = {
        "study": "vending",
        "days": 9999,
        "world": {"daily_fee": 0},
        "memory": NO_VECTORS,
        "model": server.model(),
    }
    run = simlib.run(params, limits={"tokens": 10_000_000 * scale}, progress=False)
    times = {"resume of 10M tokens, Python": seconds(lambda: simlib.resume(run, progress=False))}
    command = [sys.executable, "-m", "simlib", "resume", run.run_id, "--no-notebook"]
    times["resume of 10M tokens, CLI"] = seconds(lambda: subprocess.run(command, capture_output=True))
    server.close()
    return times


def sweeps(scale):
    plan = {"base": {"study": "vending", "days": 90}, "seeds": list(range(SEED, SEED + 4 * scale))}
    return {"sweep of 4 runs, Python": seconds(lambda: simlib.sweep(plan, progress=False))}


def memories(scale):
    """One read and one write, with 100 entries stored."""
    uses = {
        "scratchpad": lambda n: (("write_scratchpad", {"text": f"Day {n}: sold some cans."}), ("read_scratchpad", {})),
        "kv": lambda n: (("write_kv", {"key": f"k{n}", "value": "cans"}), ("read_kv", {"key": "k0"})),
        "vector": lambda n: (
            ("write_vector", {"text": f"Day {n}: sold some cans."}),
            ("read_vector", {"query": "sales"}),
        ),
    }
    times = {}
    for store, use in uses.items():
        with simlib.play() as game:
            for number in range(100 * scale):
                game.call(use(number)[0][0], **use(number)[0][1])
            pairs = [
                seconds(lambda n=n, use=use: [game.call(tool, **given) for tool, given in use(n)]) for n in range(9)
            ]
        times[f"{store} write and read at 100 entries, Python"] = median(pairs)
    return times


def over_mcp(scale):
    async def play():
        words = ["-m", "simlib", "mcp", "--new", "--set", "days=9999", "--set", "world.daily_fee=0"]
        async with Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))) as client:
            started = time.perf_counter()
            for _ in range(100 * scale):
                await client.call_tool("wait_for_next_day", {})
            return time.perf_counter() - started

    return {"100 days of moves, MCP": anyio.run(play)}


def monitor_views(scale):
    """The server's part of drawing each view."""
    times = {}
    for params in ({"study": "vending", "days": 365 * scale}, {"study": "market", "days": 30 * scale}):
        run = simlib.run(params, seed=SEED, progress=False)
        monitor = Monitor(QueryParams({"run": run.run_id}))
        for view in presentation_of(params["study"]).views:
            controls = monitor.controls(view).value
            assert "no readable run" not in monitor.page(controls, None).text
            draw = partial(monitor.page, controls, None)
            times[f"{params['study']} {view} view, marimo"] = median(seconds(draw) for _ in range(3))
    return times


def measure():
    times = []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as outputs:
            os.environ["SIMLIB_OUTPUTS"] = outputs
            os.environ["SIMLIB_APP_OUTPUTS"] = outputs
            simlib.run(days=1, progress=False)
            times.append(runs(scale) | resumes(scale) | sweeps(scale) | memories(scale) | over_mcp(scale))
            times[-1] |= monitor_views(scale)
    del os.environ["SIMLIB_OUTPUTS"], os.environ["SIMLIB_APP_OUTPUTS"]
    return [(name, f"{usual:.3g} s; ten times the size {times[1][name]:.3g} s", "") for name, usual in times[0].items()]
