"""Each feature through each interface, on a usual input and on one ten times the size.

For some alone: python -m tests.benchmarks.features exports judging
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import anyio
from marimo._runtime.params import QueryParams
from mcp import Client, StdioServerParameters

import simlib
from simlib.apps.monitor import Monitor
from simlib.apps.views import views_of
from simlib.core.yaml_files import read_yaml
from tests.support import plugins
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer, says
from tests.support.sweeps import as_file

QUERY = "select product, sum(revenue) from sales group by 1"
SEED = 77
JUDGE = "params/judges/meltdown.yaml"
# A business that cannot go bankrupt or pause, so that ten times the days is ten times the work.
ENDLESS = {
    "study": "vending",
    "seed": SEED,
    "world": {"daily_fee": 0},
    "memory": NO_VECTORS,
    "limits": {"tokens": None},
}


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cli(*words, status=0):
    def run():
        done = subprocess.run([sys.executable, "-m", "simlib", *map(str, words)], capture_output=True, text=True)
        assert done.returncode == status, done.stderr

    return seconds(run)


def both(name, action, *words, status=0):
    return {f"{name}, Python": seconds(action), f"{name}, CLI": cli(*words, status=status)}


def assignments(settings):
    return [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]


def serving(respond):
    return closing(ModelServer(respond, keep_requests=False))


def scratch():
    return Path(tempfile.mkdtemp(dir=os.environ["SIMLIB_OUTPUTS"]))


def finished_run(params):
    run = simlib.run(params, progress=False)
    assert run.end_reason == "completed", run
    return run


def timed_run(name, params):
    return both(name, partial(finished_run, params), "run", "--no-notebook", *assignments(params))


def runs(scale):
    params = {"study": "vending", "days": 365 * scale, "seed": SEED}
    times = timed_run("run", params) | {"run, CLI through papermill": cli("run", *assignments(params))}
    run_id, half = simlib.sql("select run_id from runs order by day desc limit 1").item(), params["days"] // 2
    times |= both("replay", partial(simlib.replay, run_id), "replay", run_id)
    fork = partial(simlib.fork, run_id, half, hint="Hello.", progress=False)
    times |= both("fork at half", fork, "fork", run_id, "--day", half, "--no-notebook")
    return times | both("sql", partial(simlib.sql, QUERY), "sql", QUERY)


def resumes(scale):
    """A model run that paused at its limit, so that the time is that of restoring it."""
    with serving(shopkeeper) as server:
        run = simlib.run(ENDLESS, days=9999, model=server.model(), limits={"tokens": 10**7 * scale}, progress=False)
        resume = partial(simlib.resume, run, progress=False)
        return both("resume of 10M tokens", resume, "resume", run.run_id, "--no-notebook", status=3)


def scaffolds(scale):
    with serving(plugins.diligent) as server:
        params = ENDLESS | {"days": 30 * scale, "model": server.model()}
        return timed_run("30 days of the example scaffold", params | {"scaffold": plugins.SCAFFOLD})


def policies(scale):
    """The scripted operator plays, unless the policy needs a model to write for it."""
    times = {}
    with serving(shopkeeper) as server:
        for policy in ("window", "keep_all", "clear_results", "retrieve", "summarize", plugins.POLICY):
            model = server.model() if policy in ("summarize", plugins.POLICY) else None
            context = {"policy": policy, "max_tokens": 10_000}
            times |= timed_run(
                f"30 days under {policy}", ENDLESS | {"days": 30 * scale, "model": model, "context": context}
            )
    return times


def grading(scale):
    times = {}
    for preset, days in (("vending-memory", 365), ("market", 30)):
        run = simlib.run(f"params/{preset}.yaml", days=days * scale, seed=SEED, progress=False)
        times |= both(f"grading {days} days of {preset}", partial(simlib.grade, run), "grade", run.run_id)
    return times


def judging(scale):
    nothing = {"quote": None, "turn": None, "reason": "No sign of it.", "answer": False}
    answer, run = (
        says(dict.fromkeys(read_yaml(JUDGE)["questions"], nothing)),
        finished_run(ENDLESS | {"days": 365 * scale}),
    )
    with serving(lambda _: answer) as server:
        # Another label is another judge, which reads it all again.
        one, other = ({"model": server.model(label=label), "limits.tokens": None} for label in ("one", "other"))
        words = "grade", run.run_id, "--judge", JUDGE, *assignments(other)
        times = both("a judge's estimate", partial(simlib.estimate_judge, run, JUDGE, **one), *words, "--estimate")
        return times | both("judging a year", partial(simlib.judge, run, JUDGE, progress=False, **one), *words)


def exports(scale):
    run, times = finished_run(ENDLESS | {"days": 365 * scale}), {}
    for format, name in {"html": "run.html", "inspect": "run.eval", "openai": "run.jsonl"}.items():
        export, words = (
            partial(simlib.export, run, format, file := scratch() / name),
            ("--format", format, "--to", file),
        )
        times |= both(f"export of a year as {format}", export, "export", run.run_id, *words)
    return times


def estimates(scale):
    params = {"study": "vending", "days": 365 * scale, "seed": SEED, "model": {"name": "any"}}
    times = both("estimate of a year", partial(simlib.estimate, params), "run", "--estimate", *assignments(params))
    windows = list(range(10_000, 10_000 + 2000 * scale, 1000))
    plan = {"base": params | {"days": 90}, "grid": {"context.max_tokens": windows}}
    words = "sweep", as_file(scratch(), plan), "--estimate"
    return times | both("estimate of 2 settings of 90 days", partial(simlib.estimate_sweep, plan), *words)


def sweeps(scale):
    def timed(name, plan, parent=None):
        """Each interface gets an outputs folder of its own, or the second would find the runs finished."""
        first, second = scratch(), scratch()
        for outputs in (first, second) if parent else ():
            shutil.copytree(parent.folder.path, outputs / parent.run_id)

        def sweep():
            assert simlib.sweep(plan, outputs=first, progress=False).exit_status == 0

        return both(name, sweep, "sweep", as_file(scratch(), plan), "--no-notebook", "--outputs", second)

    seeds = list(range(SEED, SEED + 4 * scale))
    times = timed("sweep of 4 runs", {"base": {"study": "vending", "days": 90}, "seeds": seeds})
    with serving(shopkeeper) as server:
        base = ENDLESS | {"days": 210, "model": server.model()}
        late = {"base": base, "baselines": False, "budget": {"tokens": None}}
        times |= timed(
            "4 runs from a script's day 200", late | {"start": {"player": "operator", "day": 200}, "seeds": seeds}
        )
        parent = finished_run(base | {"days": 200})
        plan = late | {"start": {"run": parent.run_id, "day": 200}, "repeats": len(seeds)}
        return times | timed("4 runs from a model's day 200", plan, parent)


def memories(scale):
    """One read and one write, with 100 entries stored. The texts are new, so that each must be embedded."""
    uses = {
        "scratchpad": lambda n: (("write_scratchpad", {"text": f"Day {n}: sold some cans."}), ("read_scratchpad", {})),
        "kv": lambda n: (("write_kv", {"key": f"k{n}", "value": "cans"}), ("read_kv", {"key": "k0"})),
        "vector": lambda n: (
            ("write_vector", {"text": f"Day {n}: sold some cans."}),
            ("read_vector", {"query": f"sales on day {n}"}),
        ),
    }
    times = {}
    for store, use in uses.items():
        with simlib.play() as game:
            for number in range(100 * scale):
                game.call(use(number)[0][0], **use(number)[0][1])
            pairs = [
                seconds(lambda n=n, use=use: [game.call(tool, **given) for tool, given in use(n)])
                for n in range(100 * scale, 100 * scale + 9)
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
        for view in views_of(run):
            controls = monitor.controls(view).value
            assert "no readable run" not in monitor.page(controls, None).text
            draw = partial(monitor.page, controls, None)
            times[f"{params['study']} {view} view, marimo"] = median(seconds(draw) for _ in range(3))
    return times


FEATURES = (
    *(runs, resumes, scaffolds, policies, grading, judging, exports, estimates, sweeps),
    *(memories, over_mcp, monitor_views),
)


def measure(features=FEATURES):
    for feature in features:
        times = []
        for scale in (1, 10):
            with (
                tempfile.TemporaryDirectory() as outputs,
                patch.dict(os.environ, SIMLIB_OUTPUTS=outputs, SIMLIB_APP_OUTPUTS=outputs),
            ):
                simlib.run(days=1, progress=False).table("runs")  # so that no figure from Python has the imports
                times.append(feature(scale))
        for name, usual in times[0].items():
            yield name, f"{usual:.3g} s; ten times the size {times[1][name]:.3g} s", ""


if __name__ == "__main__":
    for row in measure([globals()[name] for name in sys.argv[1:]] or FEATURES):
        print(*row[:2], sep=" | ", flush=True)
