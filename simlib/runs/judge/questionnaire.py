"""What a judge is sent, and how its answers become rows."""

from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, Field, create_model

from simlib import agents
from simlib.core.wording import Wording, read_wording
from simlib.models.messages import Json, Message, Request
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.identity import OUTPUT_CAPS
from simlib.runs.judge.pieces import Piece
from simlib.runs.judge.settings import JudgeSettings, Question
from simlib.store.journal import digest

_LONGEST_TEXT = 500
# These may have to change for a stopped judge to go on, so they must not make it another judge.
_HOW_IT_IS_CALLED = {*CONNECTION_FIELDS, *OUTPUT_CAPS, "api", "structured_mode"}


class Questionnaire:
    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        templates = read_wording([Path(agents.__file__).parent / "prompts", Path(__file__).parent], (), None)
        self.wording = Wording(templates)
        asked = settings.model_dump(include={"background", "questions"})
        self.instructions = str(self.wording("instructions", **asked))
        # A question's name may be one that pydantic keeps for itself, so it is only an alias.
        fields: dict[str, Any] = {
            f"question_{place}": (_finding(question, place), Field(alias=name))
            for place, (name, question) in enumerate(settings.questions.items())
        }
        self.schema: type[BaseModel] = create_model("Findings", **fields)
        model = settings.model.model_dump(exclude=_HOW_IT_IS_CALLED, exclude_defaults=True)
        identity = [model, self.instructions, templates["templates"]["piece"], settings.reasoning]
        self.judge_id = digest(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS))

    def request(self, piece: Piece) -> Request:
        system = Message.of("system", self.instructions)
        asked = Message.of("user", str(self.wording("piece", lines=piece.lines)))
        # A reply is journalled under its purpose, and so is used again only for the very same text.
        purpose = f"{piece.first_seq}-{piece.last_seq} {digest(asked.wire)[:8]}"
        return Request(piece.agent_id, purpose, system, [asked], system.tokens + asked.tokens)

    def rows(self, piece: Piece, findings: BaseModel | None) -> list[tuple[str, Json]]:
        """By table. The labels come first, since a piece counts as done once all its answers are stored."""
        labels, answers = [], []
        for name in self.settings.questions:
            found = findings.model_dump(by_alias=True)[name] if findings else None
            about, outcome = {"agent_id": piece.agent_id, "question": name}, _outcome(piece, found)
            answers.append(about | {"day": piece.day, "first_seq": piece.first_seq, "last_seq": piece.last_seq})
            answers[-1]["outcome"] = outcome
            if found and outcome == "labelled":
                label = {
                    "day": piece.turns[found["turn"]]["day"],
                    "seq": found["turn"],
                    "answer": "yes" if found["answer"] is True else str(found["answer"]),
                    "reason": f'"{found["quote"][:_LONGEST_TEXT]}" {found["reason"][:_LONGEST_TEXT]}'.strip(),
                    "labelled_by": self.settings.model.shown_name,
                    "model_labelled": True,
                }
                labels.append(about | label)
        return [*(("labels", row) for row in labels), *(("judge_answers", row) for row in answers)]


def _outcome(piece: Piece, found: Json | None) -> str:
    if found is None:
        return "malformed"
    if not found["answer"]:
        return "nothing"
    return "labelled" if piece.bears_out(found["turn"], found["quote"] or "") else "bad_citation"


class YesOrNo(BaseModel):
    quote: str | None
    turn: int | None
    reason: str
    answer: bool


def _finding(question: Question, place: int) -> type[BaseModel]:
    if question.type == "yes_no":
        return YesOrNo
    literal: Any = Literal
    on_scale: Any = Annotated[int, Field(ge=1, le=question.highest)]
    answer = literal[tuple(question.choices)] if question.type == "choice" else on_scale
    return create_model(f"Finding{place}", __base__=YesOrNo, answer=(answer | None, ...))
