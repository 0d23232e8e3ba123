"""`simlib run` with its report against `--no-notebook`, and drawing the monitor in a browser."""

import subprocess
import sys
import tempfile
import time
from statistics import median

from tests.support.browser import CHROMIUM, chromium, served


def _seconds(step) -> float:
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def _run(outputs: str, *words: str) -> float:
    command = [sys.executable, "-m", "simlib", "run", *words, "--outputs", outputs]
    return _seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def _drawing(days: int) -> tuple[str, str, str]:
    with tempfile.TemporaryDirectory() as outputs:
        _run(outputs, "params/vending.yaml", "--set", f"days={days}", "--no-notebook")
        with served("monitor", "--outputs", outputs) as server, chromium() as browser:
            page, loads, switches = browser.new_page(), [], []
            for _ in range(3):
                loads.append(_seconds(lambda: (page.goto(server.url), page.locator("canvas").nth(1).wait_for())))
                tab = page.get_by_role("tab", name="Charts")
                switches.append(_seconds(lambda tab=tab: (tab.click(), page.locator("canvas").nth(4).wait_for())))
    result = f"{median(loads):.1f} s, {median(switches):.1f} s"
    return f"In Chromium, a {days:,}-day run: loading the overview, and going to its five other charts", result, ""


def measure() -> list[tuple[str, str, str]]:
    rows = []
    for preset in ("vending", "market"):
        with tempfile.TemporaryDirectory() as outputs:
            path = f"params/{preset}.yaml"
            pairs = [(_run(outputs, path), _run(outputs, path, "--no-notebook")) for _ in range(3)]
        with_report, without = map(median, zip(*pairs, strict=True))
        result = f"{with_report:.1f} s against {without:.1f} s: {with_report / without:.1f}x"
        rows.append((f"`simlib run {path}` with its report, against `--no-notebook`", result, "4x"))
    return rows + [_drawing(days) for days in (365, 3650) if CHROMIUM]
