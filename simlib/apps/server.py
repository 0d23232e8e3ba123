"""Serving a marimo app to this machine's browser alone."""

import asyncio
import os
import signal
import socket
import threading
import webbrowser
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from simlib.analysis.html import tag
from simlib.core.errors import InputError
from simlib.runs.bundle import notebook_path

_OUTPUTS_VARIABLE = "SIMLIB_APP_OUTPUTS"
# marimo dims a cell while it reruns, which would make a live page blink, and its margins are a document's.
_STYLE = """<style>
.marimo-output-stale, .marimo-output-loading {opacity: 1 !important; filter: none !important}
[data-testid="loading-indicator"] {position: fixed; top: 18px; right: 56px}
.output.block {margin: 4px 0 !important}
#App > div {padding-left: 16px !important; padding-right: 16px !important}
marimo-tabs {display: block; max-width: 100%; overflow-x: auto}
</style>"""
_BANNER = "position:fixed;inset:0 0 auto;z-index:1000;padding:12px 16px;background:#b34700;color:white"


def served_outputs() -> str | None:
    """The command's --outputs. Put in SIMLIB_OUTPUTS, it would be left out of the commands that a page suggests."""
    return os.environ.get(_OUTPUTS_VARIABLE) or None


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try another --port."
        ) from None


def serve(notebook: str, listener: socket.socket, outputs: str | None, open_browser: bool, farewell: str) -> None:
    """Returns after Ctrl-C, when open pages show the `farewell`."""
    os.environ |= {_OUTPUTS_VARIABLE: outputs or "", "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    import marimo
    import uvicorn

    stopped = tag("template", tag("div", farewell, role="alert", style=_BANNER), id="stopped").markup
    script = Path(__file__).with_name("page.js").read_text()
    builder = marimo.create_asgi_app(quiet=True, html_head=f"{_STYLE}{stopped}<script>{script}</script>")
    mounted: Any = builder.with_app(path="", root=str(notebook_path(notebook))).build()
    app = _for_own_pages(mounted)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=1))

    async def run() -> None:
        try:
            await server.serve([listener])
        finally:  # each tab has a thread, which would keep the process alive
            await mounted.routes[0].app.state.session_manager.shutdown()

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    print(f"Open {url} in a browser. Ctrl-C stops the server.", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()  # some browsers do not return
    asyncio.run(run())


def _for_own_pages(app: Any) -> Any:
    """Loopback is not enough: any site that is open in the browser could otherwise read the runs, or make moves."""
    from starlette.responses import PlainTextResponse

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        own = f"http://{headers.get('host')}"
        is_own = urlsplit(own).hostname in ("127.0.0.1", "localhost") and headers.get("origin", own) == own
        await (app if is_own else PlainTextResponse("This app answers only its own pages.", 403))(scope, receive, send)

    return guarded
