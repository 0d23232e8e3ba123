import re

import pytest

import simlib
from simlib.analysis.transcript import PAGE_MESSAGES, transcript
from simlib.environments.vending.day_view import day_view
from tests.analysis.planted import COLA, HOSTILE, order_cola, played
from tests.support.runs import run


def headers(page):
    return {int(seq): rest for seq, rest in re.findall(r"^(\d+) · (day .*)$", repr(page), re.M)}


def test_pages_hold_every_message_once():
    stored = run(days=8)
    seqs = stored.sql("select seq from messages where agent_id = 'main' order by seq")["seq"].to_list()
    pages = range(1, -(-len(seqs) // PAGE_MESSAGES) + 1)
    assert len(pages) > 1
    assert [seq for page in pages for seq in headers(transcript(stored, page=page))] == seqs
    assert seqs[-1] in headers(transcript(stored, page=999))
    assert seqs[-2] in headers(transcript(stored, turn=seqs[-2]))


def test_what_had_left_the_window_is_marked_as_of_the_chosen_turn():
    stored = run(days=20, context={"max_tokens": 4000})
    query = "select seq, window_start from messages where agent_id = 'main' and window_start > 0 order by seq limit 1"
    turn, start = stored.sql(query).row(0)

    def marked(at):
        return [seq for seq, header in headers(transcript(stored, turn=at, page=1)).items() if "out of" in header]

    assert marked(turn) == list(range(1, min(start, PAGE_MESSAGES)))
    assert marked(turn - 1) == []
    assert "(day 1) nothing had left the window" in repr(transcript(stored, day=1))


def test_search_takes_its_text_literally():
    stored = played(3, lambda game: game.day == 2 and game.call("write_scratchpad", text=HOSTILE))
    assert [header[:5] for header in headers(transcript(stored, search="'); --")).values()] == ["day 2"]
    assert "No message" in repr(transcript(stored, search="%"))
    assert "No message" in repr(transcript(stored, search="'); --", day=1))
    with pytest.raises(simlib.InputError, match="Did you mean main"):
        transcript(stored, "mian")


def test_a_day_shows_the_orders_and_notes_of_that_day():
    def moves(game):
        if game.day == 1:
            order_cola(game, 100)
        if game.day in (2, 3):
            game.call("write_scratchpad", text=f"note {game.day}")
        if game.day == 4:
            game.call("clear_scratchpad")
        if game.day == 10:
            game.call("stock_slot", slot="D2", product=COLA, units=7)

    stored = played(10, moves)
    shown = {day: repr(day_view(stored, "main", day)) for day in (2, 3, None)}
    assert f"PO-1001 | {COLA} | 100" in shown[2]
    assert "note 3" not in shown[2]
    assert "note 2\nnote 3" in shown[3]
    assert "note 2" not in shown[None]
    assert "PO-1001 |" not in shown[None]
    assert f"D2 · 7/10 · $1.50\n{COLA}" in shown[None]
    assert f"{COLA} | 93" in shown[None]
