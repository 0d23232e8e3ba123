# /// script
# [tool.marimo.display]
# theme = "system"
# ///
"""Run the vending machine yourself. Start it with `simlib play`."""

import marimo

app = marimo.App(width="full", app_title="simlib play")


@app.cell
def _(mo):
    mo.md("""
    ### Run the vending machine

    You get the messages and the tools that a model gets, and old messages leave your window too.
    Every move is saved, so you can close this page and come back. To end early, choose `resign-game`.
    """)


@app.cell
def _():
    import marimo as mo

    from simlib.apps.play import served_session, side_by_side, warning

    session = served_session()
    why_refused, on_move = mo.state("", allow_self_loops=True)
    last_sent, on_sent = mo.state(None)
    tool = session.tool_picker()
    session.briefing()
    return last_sent, mo, on_move, on_sent, session, side_by_side, tool, warning, why_refused


@app.cell
def _(last_sent, session, tool):
    last_sent()  # reading it makes this cell draw empty fields once a mail or a note has gone
    fields = session.fields(tool.value)
    return (fields,)


@app.cell
def _(session, why_refused):
    refusal = why_refused()  # the messages are drawn again after every move, made or not
    position, messages = session.view()
    return messages, position, refusal


@app.cell
def _(fields, messages, mo, on_move, on_sent, position, refusal, session, side_by_side, tool, warning):
    button = session.button(fields, position, on_move, on_sent)
    controls = mo.vstack([tool, fields.layout, button, warning(refusal)])
    messages if session.game.done else side_by_side(controls, messages)


if __name__ == "__main__":
    app.run()
