"""Run the vending machine yourself. Start it with `simlib play`."""

import marimo

app = marimo.App(width="full", app_title="simlib play")


@app.cell
def _(mo):
    mo.md("""
    ### Run the vending machine

    You get the messages and the tools that a model gets, and old messages leave your window too.
    Every move is saved, so you can close this page and come back.
    """)


@app.cell
def _():
    import marimo as mo

    from simlib.apps.play import served_session

    session = served_session()
    last_move, on_move = mo.state(None)
    last_cleared, clear = mo.state(None, allow_self_loops=True)
    tool = session.tool_picker()
    return clear, session, last_cleared, last_move, mo, on_move, tool


@app.cell
def _(clear, session, last_cleared, mo, on_move, tool):
    last_cleared()  # reading it makes this cell draw an empty form
    fields, button = session.form(tool.value, on_move, clear)
    form = mo.vstack([tool, session.describe(tool.value), *fields.values(), button, session.briefing()])
    return (form,)


@app.cell
def _(session, form, last_move, mo):
    mo.hstack([form, session.window(last_move())], widths=[2, 3], gap=2)


if __name__ == "__main__":
    app.run()
