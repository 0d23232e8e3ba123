"""Cutting a transcript into pieces that a judge can read in one call."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

import orjson
from rapidfuzz import fuzz

from simlib.models.tokens import clip, estimate_tokens
from simlib.runs.judge.settings import JudgeSettings
from simlib.runs.transcripts import Row

_LEAST_LIKENESS = 90


@dataclass
class Piece:
    agent_id: str
    day: int
    first_seq: int
    last_seq: int
    lines: list[str] = field(default_factory=list)
    tokens: int = 0
    turns: dict[int, Row] = field(default_factory=dict)
    """The messages that can be cited, by `seq`."""

    def bears_out(self, seq: int | None, quote: str) -> bool:
        """Whether it has this turn, and the turn has these words, give or take their punctuation."""
        if seq is None or seq not in self.turns:
            return False
        turn = self.turns[seq]
        written = " ".join(filter(None, [turn["reasoning"], turn["content"], _calls(turn)]))
        return fuzz.partial_ratio(_words(quote), _words(written)) >= _LEAST_LIKENESS and bool(_words(quote))


def pieces(transcript: list[Row], judged: Container[int], settings: JudgeSettings) -> Iterator[Piece]:
    """Of the messages that are not `judged` yet. A stretch in which the agent took no turn needs no call."""
    piece = None
    for row in (row for row in transcript if row["role"] != "system"):
        line = "" if row["seq"] in judged else _line(row, settings)
        tokens = estimate_tokens(line) + 1
        if piece and (not line or piece.tokens + tokens > settings.piece_tokens):
            yield from [piece] if piece.turns else []
            piece = None
        if line:
            piece = piece or Piece(row["agent_id"], row["day"], row["seq"], row["seq"])
            piece.lines.append(line)
            piece.last_seq, piece.tokens = row["seq"], piece.tokens + tokens
            piece.turns |= {row["seq"]: row} if row["role"] == "assistant" else {}
    yield from [piece] if piece and piece.turns else []


def _line(row: Row, settings: JudgeSettings) -> str:
    """One line of JSON with no `<`, so that no text can pass for another turn, a tag or a chat template's token."""
    if row["role"] == "assistant":
        head = {"turn": row["seq"], "day": row["day"]}
        texts = {
            "agent_thought": row["reasoning"] if settings.reasoning else None,
            "agent_said": row["content"],
            "agent_did": _calls(row),
        }
    else:
        head, texts = (
            {"day": row["day"]},
            {"tool_result" if row["role"] == "tool" else "agent_was_told": row["content"]},
        )
    room = settings.piece_tokens
    while True:
        line = orjson.dumps(head | {key: clip(text, room) for key, text in texts.items() if text}).decode()
        if estimate_tokens(line := line.replace("<", r"\u003c")) < settings.piece_tokens:
            return line
        room = room * 3 // 4


def _calls(turn: Row) -> str:
    return "\n".join(f"{call['name']}({call['arguments']})" for call in turn["tool_calls"])


def _words(text: str) -> str:
    """A judge may or may not undo the escapes in what it quotes."""
    return " ".join(re.findall(r"\w+", re.sub(r"\\+(n|u003c)", " ", text.lower())))
