# /// script
# [tool.marimo.display]
# theme = "system"
# ///
"""The live monitor. Start it with `simlib monitor`.

Its Overview and Charts are cells of the study's notebook, so change or add a chart there.
"""

import marimo

app = marimo.App(width="full", app_title="simlib monitor")


@app.cell
def _():
    import marimo as mo

    from simlib.apps.layout import arrange
    from simlib.apps.monitor import Monitor

    monitor = Monitor(mo.query_params())
    status, choices, selection, news = monitor.signals
    return arrange, choices, mo, monitor, news, selection, status


@app.cell
def _(mo, monitor):
    timer = mo.ui.refresh(["1s", "5s", "30s"], default_interval="1s")
    mo.hstack([monitor.home_link(), timer], justify="start", align="center", wrap=True, gap=2)
    return (timer,)


@app.cell
def _(monitor, timer):
    timer
    monitor.poll()


@app.cell
def _(choices, monitor):
    picker = monitor.picker(choices())
    picker.style(max_width="560px") if choices() else None


@app.cell
def _(arrange, status):
    status_parts = arrange(status())
    status_parts


@app.cell
def _(monitor, selection):
    tabs = monitor.tabs(selection())
    tabs if len(selection()) == 1 else None
    return (tabs,)


@app.cell
def _(mo, monitor, tabs):
    controls = monitor.controls(tabs.value)
    mo.hstack(list(controls.values()), justify="start", wrap=True, gap=1) if len(controls) else None
    return (controls,)


@app.cell
def _(controls, monitor, news):
    page = monitor.page(controls.value, news())
    page


if __name__ == "__main__":
    app.run()
