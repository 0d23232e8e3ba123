import re

import pytest

import simlib
from simlib.analysis.transcript import AFTER, BEFORE, search, transcript
from tests.analysis.planted import COLA, HOSTILE, order_cola, played
from tests.support.reports import view
from tests.support.runs import run


def headers(page):
    return {int(seq): rest for seq, rest in re.findall(r"^(\d+) · (day .*)$", repr(page), re.M)}


def test_following_later_messages_shows_every_one():
    stored = run(days=8)
    seqs = stored.sql("select seq from messages where agent_id = 'main' order by seq")["seq"].to_list()
    page = transcript(stored)
    seen = set(headers(page))
    while later := re.search(r'turn=(\d+)">Later messages', page.markup):
        seen |= set(headers(page := transcript(stored, turn=int(later[1]))))
    assert sorted(seen) == seqs
    assert len(seqs) > 2 * AFTER
    assert seqs[-1] in headers(transcript(stored, turn=10**6))
    assert seqs[-1] in headers(transcript(stored, day=999))


def test_what_had_left_the_window_is_marked_as_of_the_chosen_turn():
    stored = run("market", days=3, context={"max_tokens": 600})
    query = "select seq, window_start from messages where agent_id = 'buyer_1' and window_start > 0 order by seq"
    turn, start = stored.sql(query).row(0)

    def marked(at):
        return [seq for seq, header in headers(transcript(stored, turn=at)).items() if "out of" in header]

    assert marked(turn) == list(range(max(turn - BEFORE, 1), start)) != []
    before = "select max(seq) from messages where agent_id = 'buyer_1' and role = 'assistant' and seq < ?"
    assert marked(stored.sql(before, [turn]).item()) == []
    assert "(day 1) nothing had left the window" in repr(transcript(stored, day=1))


def test_search_takes_its_text_literally_and_as_it_is_shown():
    stored = played(3, lambda game: game.day == 2 and game.call("write_scratchpad", text=HOSTILE))
    for text in ("'); --", "WRITE_SCRATCHPAD({"):
        assert [hit["day"] for hit in search(stored, text).frame["turn"]] == [2]
    assert not search(stored, "%")
    assert not search(stored, '"arguments"')
    with pytest.raises(simlib.InputError, match="Did you mean main"):
        transcript(stored, "mian")


def test_a_shared_history_shows_every_agents_messages():
    stored = run("market", days=1, world={"arm": "shared_context"})
    shown = headers(transcript(stored, "seller_2", turn=20))
    assert list(shown) == list(range(20 - BEFORE, 20 + AFTER))
    assert len({header.split(" · ")[1] for header in shown.values()}) > 1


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
    shown = {day: view(stored, "Day", agent="main", day=day) for day in (2, 3, None)}
    assert f"PO-1001 | {COLA} | 100" in shown[2]
    assert "note 3" not in shown[2]
    assert "note 2\nnote 3" in shown[3]
    assert "note 2" not in shown[None]
    assert "PO-1001 |" not in shown[None]
    assert f"D2 · 7/10 · $1.50\n{COLA}" in shown[None]
    assert f"{COLA} | 93" in shown[None]
