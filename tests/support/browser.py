"""Serving simlib's apps, and looking at them in headless Chromium."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_MS = 60_000
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@contextmanager
def served(*words):
    """Runs `simlib monitor` or `simlib play` on a free port. The process has a `url`, and at the end a `said`."""
    command = [sys.executable, "-m", "simlib", *map(str, words), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            server.said = ""
            while not (found := re.search(r"http://127\S+", server.said)):
                server.said += (line := server.stdout.readline())
                assert line, server.said
            server.url = found[0]
            yield server
        finally:
            server.terminate()
            try:
                server.said += server.communicate(timeout=30)[0]
            finally:
                server.kill()


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser:
        yield browser


@contextmanager
def watched_page(browser, width=1400, height=900):
    """A page that fails the test on a console error, a dialog or a request that leaves loopback."""
    faults = []
    with browser.new_context(viewport={"width": width, "height": height}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)

        def check_request(request):
            parts = urlsplit(request.url)
            if parts.scheme not in ("data", "blob") and parts.hostname != "127.0.0.1":
                faults.append(f"request to {request.url}")

        context.on("request", check_request)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        yield page
    assert faults == []
