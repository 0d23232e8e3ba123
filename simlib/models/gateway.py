"""The one way to a model. A reply comes from the journal if it is there, and is journalled before use if not."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable

import orjson

from simlib.errors import DamagedRun
from simlib.models.caller import Caller, Traffic
from simlib.models.messages import Json, Request
from simlib.models.meter import Charge, Gate, Meter, Spend
from simlib.models.settings import ModelSettings
from simlib.models.spoiled import CAUSES
from simlib.models.track_record import TrackRecord
from simlib.store.journal import Journal, digest


class ContextOverflow(Exception):
    """Under `keep_all`, the history has outgrown the model."""


class Gateway:
    def __init__(
        self, journal: Journal, meter: Meter, gate: Gate, concurrency: int, live_models: Iterable[ModelSettings]
    ) -> None:
        """Only `live_models` are called. Settings from before a fork are for replay alone."""
        self.journal, self.meter = journal, meter
        self.traffic = Traffic(journal, meter, gate, threading.Semaphore(concurrency))
        self.stopping = self.traffic.stopping
        self.spend_by_agent: dict[str, Spend] = defaultdict(Spend)
        """Inherited calls included, so that a fork's days match its parent's."""
        self.output_tokens: Counter[str] = Counter()
        """What each agent has written, probes aside."""
        self._live_models = list(live_models)
        self._records: dict[str, TrackRecord] = {}
        self._callers: dict[int, Caller] = {}
        self._cut_short = 0

    def recall_failures(self, failures: Iterable[Json]) -> None:
        """A replay does not repeat failed attempts, but they were paid for."""
        for failure in failures:
            self.meter.add(Charge.of(failure), live=False)
            self.traffic.faults[failure.get("cause", "")] += 1

    def complete(self, request: Request, model: ModelSettings, request_digest: str | None = None) -> Json:
        """The reply to a request: its `message` and `bill`."""
        record = self._records.get(model.name) or self._records.setdefault(model.name, TrackRecord())
        caller = self._callers.get(id(model)) or self._callers.setdefault(
            id(model), Caller(self.traffic, model, record)
        )
        is_live = False

        def fetch() -> Json:
            nonlocal is_live
            is_live = True
            if model not in self._live_models:
                raise DamagedRun(f"The journal lacks a reply of day {self.journal.day}, from before its last settings.")
            return caller.fetch(request)

        entry = self.journal.input(
            request.agent_id, request.purpose, request_digest or digest_of(request, model), fetch
        )
        reply: Json = entry["value"]
        if "overflow" in reply:
            raise ContextOverflow(reply["overflow"])
        inherited, bill, charge = entry.get("inherited", False), reply["bill"], Charge.of(reply["bill"])
        record.note(request, reply)
        caller.watch.note(request, bill["prompt_tokens"])
        request.reasoning_share = reply.get("reasoning_share", request.reasoning_share)
        self._cut_short += bill["finish_reason"] in ("length", "content_filter")
        self.spend_by_agent[request.agent_id].add(charge.tokens, charge.cost)
        if request.purpose != "probe":
            self.output_tokens[request.agent_id] += charge.output_tokens
        if not inherited and not is_live:
            self.meter.add(charge, live=False)
        call = {"agent_id": request.agent_id, "purpose": request.purpose}
        self.journal.row("model_calls", **call, **bill, inherited=inherited, failed=False)
        return reply

    def serving_note(self) -> str | None:
        """What a reader of the score should know about the endpoints."""
        notes = [
            f"{name} was served as: {'; '.join(sorted(record.served_as.copy()))}."
            for name, record in sorted(self._records.copy().items())
            if len(record.served_as) > 1
        ]
        if unused := [f"{count:,} {cause}" for cause in CAUSES if (count := self.traffic.faults[cause])]:
            notes.append(f"Attempts that were not used: {', '.join(unused)}.")
        if self._cut_short:
            notes.append(f"Replies that were cut short and acted on: {self._cut_short:,}.")
        return " ".join(notes)[:2000] or None

    def close(self) -> None:
        for caller in self._callers.values():
            caller.close()


def digest_of(request: Request, model: ModelSettings) -> str:
    """Covers what is asked and of whom, but not how the endpoint is reached."""
    messages = [message.wire for message in request.messages]
    options = orjson.dumps(request.options)
    return digest(model.name.encode(), options, request.tools.wire, request.system.wire, *messages)
