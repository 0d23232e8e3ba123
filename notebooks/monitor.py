"""The live monitor. Start it with `simlib monitor`."""

import marimo

app = marimo.App(width="full", app_title="simlib monitor")


@app.cell
def _():
    import marimo as mo

    from simlib.apps.layout import arrange
    from simlib.apps.monitor import Monitor

    monitor = Monitor(mo.query_params())
    listing, choices, selection, news = monitor.signals
    return arrange, choices, listing, mo, monitor, news, selection


@app.cell
def _(mo):
    timer = mo.ui.refresh(["1s", "5s", "30s"], default_interval="1s")
    mo.hstack([mo.md("### simlib monitor"), timer], justify="start", align="center", gap=2)
    return (timer,)


@app.cell
def _(monitor, timer):
    timer
    monitor.poll()


@app.cell
def _(arrange, listing):
    arrange(listing())


@app.cell
def _(choices, monitor):
    picker = monitor.picker(choices())
    return (picker,)


@app.cell
def _(monitor, selection):
    tabs = monitor.tabs(selection())
    return (tabs,)


@app.cell
def _(choices, mo, picker, tabs):
    mo.hstack([tabs, picker], justify="start", align="center", gap=2) if choices() else None


@app.cell
def _(mo, monitor, tabs):
    controls = monitor.controls(tabs.value)
    mo.hstack(list(controls.values()), justify="start", wrap=True, gap=1) if len(controls) else None
    return (controls,)


@app.cell
def _(controls, monitor, news):
    monitor.page(controls.value, news())


if __name__ == "__main__":
    app.run()
