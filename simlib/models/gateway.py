"""The one way to a model. A reply comes from the journal if it is there, and is journalled before use if not."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from hashlib import sha256

import orjson

from simlib.core.errors import DamagedRun
from simlib.models.caller import Caller
from simlib.models.messages import Json, Request, without
from simlib.models.meter import Charge, Gate, Meter, Spend
from simlib.models.replies import readable_reasoning
from simlib.models.settings import ModelSettings
from simlib.models.spoiled import CAUSES
from simlib.models.track_record import TrackRecord
from simlib.store.journal import Journal


class ContextOverflow(Exception):
    """Under `keep_all`, the history has outgrown the model."""


class Gateway:
    def __init__(
        self, journal: Journal, meter: Meter, gate: Gate, concurrency: int, live_models: Iterable[ModelSettings]
    ) -> None:
        """Only `live_models` are called. Settings from before a fork are for replay alone."""
        self.journal, self.meter, self.gate = journal, meter, gate
        self.slots, self.stopping = threading.Semaphore(concurrency), threading.Event()
        self.faults: Counter[str] = Counter()
        self.trouble: str | None = None
        """The fault that is being retried now."""
        self.spend_by_agent: dict[str, Spend] = defaultdict(Spend)
        """Inherited calls included, so that a fork's days match its parent's."""
        self.listeners: list[Callable[[str, str, Charge], None]] = []
        """Told the agent, purpose and charge of each reply that is used, in a replay too."""
        self._records: dict[str, TrackRecord] = defaultdict(TrackRecord)
        self._callers = [Caller(self, model, self._records[model.name]) for model in live_models]
        self._cut_short = 0
        self._priced: dict[tuple[str, bytes], Json] = {}

    def recall_spend(self, failures: Iterable[Json]) -> None:
        """Meter what the journal holds. A live attempt is metered on arrival."""
        for failure in (failure for failure in failures if "model" in failure):
            self.meter.add(Charge.of(failure), live=False)
            self.faults[failure.get("cause", "")] += 1
        for entry in self.journal.unused_inputs.values():
            match entry:
                case {"value": {"bill": bill}} if not entry.get("inherited"):
                    self.meter.add(Charge.of(bill), live=False)

    def complete(self, request: Request, model: ModelSettings, request_digest: str | None = None) -> Json:
        """The reply to a request: its `message` and `bill`."""
        asked = request_digest or digest_of(request, model)
        entry = self.journal.input(request.agent_id, request.purpose, asked, lambda: self._fetch(request, model))
        reply: Json = entry["value"]
        if "overflow" in reply:
            raise ContextOverflow(reply["overflow"])
        self._note(request, model, reply)
        request.reasoning_share = reply.get("reasoning_share", request.reasoning_share)
        request.thought = readable_reasoning(reply)
        self.book(request.agent_id, request.purpose, entry)
        return reply

    def complete_unjournalled(self, request: Request, model: ModelSettings) -> Json:
        """For a scaffold, whose requests no replay can make. The reply is then journalled and booked as its move."""
        reply = self._fetch(request, model)
        self._note(request, model, reply)
        return reply

    def book(self, agent_id: str, purpose: str, entry: Json) -> None:
        inherited, bill = entry.get("inherited", False), entry["value"]["bill"]
        charge = Charge.of(bill)
        self._records[bill["model"]].note_server(bill)
        self._cut_short += bill["finish_reason"] in ("length", "content_filter")
        self.spend_by_agent[agent_id].add(charge.tokens, charge.cost)
        for listener in self.listeners:
            listener(agent_id, purpose, charge)
        self.journal.row("model_calls", agent_id=agent_id, purpose=purpose, **bill, inherited=inherited, failed=False)
        if prices := entry["value"].get("prices"):
            self._record_prices(bill["model"], prices, entry)

    def serving_note(self) -> str | None:
        """What a reader of the score should know about the endpoints."""
        notes = [
            f"{name} was served as: {'; '.join(sorted(record.served_as.copy()))}."
            for name, record in sorted(self._records.copy().items())
            if len(record.served_as) > 1
        ]
        if unused := [f"{count:,} {cause}" for cause in CAUSES if (count := self.faults[cause])]:
            notes.append(f"Attempts that were not used: {', '.join(unused)}.")
        if self._cut_short:
            notes.append(f"Replies that were cut short and acted on: {self._cut_short:,}.")
        return " ".join(notes)[:2000] or None

    def close(self) -> None:
        for caller in self._callers:
            caller.close()

    def _record_prices(self, model_name: str, prices: Json, entry: Json) -> None:
        """Once for each set of prices, whichever thread meets it first."""
        if self._priced.setdefault((model_name, orjson.dumps(prices)), entry) is entry:
            for rates in (without(prices, ["tiers"]) | {"above": 0}, *prices.get("tiers", ())):
                self.journal.row("model_prices", model=model_name, **rates)

    def _fetch(self, request: Request, model: ModelSettings) -> Json:
        if (caller := self._caller(model)) is None:
            raise DamagedRun(f"The journal lacks a reply of day {self.journal.day}, from before its last settings.")
        return caller.fetch(request)

    def _note(self, request: Request, model: ModelSettings, reply: Json) -> None:
        """For each reply that is used, replayed ones too."""
        self._records[model.name].note(request, reply)
        if caller := self._caller(model):
            caller.watch.note(request, reply["bill"]["prompt_tokens"])

    def _caller(self, model: ModelSettings) -> Caller | None:
        return next((caller for caller in self._callers if caller.model == model), None)


def digest_of(request: Request, model: ModelSettings) -> str:
    """Covers what is asked and of whom, but not how the endpoint is reached."""
    head = b"\0".join([model.name.encode(), orjson.dumps(request.options), request.tools.wire, request.system.wire])
    with request.carried(sha256, head) as (running, added):
        running.update(b"".join([b"\0" + message.wire for message in added]))
        return running.hexdigest()[:16]
