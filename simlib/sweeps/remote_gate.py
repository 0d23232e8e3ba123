"""The sweep's gate, reached from Dask workers through the scheduler's queues.

The gate stays with the command that started the sweep. So a worker's death loses no count of the spend, and once
that command has gone, no worker can make another call.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from distributed import Client, Queue

from simlib.core.errors import Paused
from simlib.models.meter import Charge, Gate
from simlib.models.settings import ModelSettings
from simlib.sweeps.gate import SweepGate

_REASSURE_SECONDS = 2
SILENCE_SECONDS = 30


class RemoteGate(Gate):
    """A worker's end. Settings name a key's variable, so no key is sent."""

    def __init__(self, client: Client, channel: str, worker: str) -> None:
        self._client, self._requests, self._worker = client, Queue(channel, client), worker

    @contextmanager
    def admit(self, model: ModelSettings, prompt_tokens: int) -> Iterator[None]:
        ticket = uuid.uuid4().hex
        replies = Queue(ticket, self._client)
        self._requests.put(["admit", ticket, self._worker, model.model_dump_json(), prompt_tokens])
        try:
            answer, *cause = self._answer(replies)
            if answer != "go":
                raise Paused(*cause)
            yield
        finally:
            self._requests.put(["leave", ticket])
            replies.close()

    def rate_limited(self, model: ModelSettings, delay: float | None) -> None:
        self._requests.put(["rate_limited", model.model_dump_json(), delay])

    def spent(self, charge: Charge) -> None:
        self._requests.put(["spent", *charge])

    def _answer(self, replies: Queue) -> list[str]:
        try:
            while (reply := list(replies.get(timeout=SILENCE_SECONDS))) == ["wait"]:
                pass
        except TimeoutError:
            raise Paused("interrupted", "The command that ran the sweep is gone.") from None
        return reply


@dataclass
class _Call:
    worker: str
    replies: Queue
    answered: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)


class GateServer:
    """The command's end. Each call has a thread that holds its place in the real gate."""

    def __init__(self, client: Client, gate: SweepGate) -> None:
        self.channel = f"simlib-gate-{uuid.uuid4().hex}"
        self._client, self._gate, self._requests = client, gate, Queue(self.channel, client)
        self._calls: dict[str, _Call] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(SILENCE_SECONDS)

    def _serve(self) -> None:
        checked = time.monotonic()
        try:
            while not self._closing.is_set():
                with suppress(TimeoutError):
                    self._handle(self._requests.get(timeout=0.25))
                    for request in self._requests.get(batch=True):
                        self._handle(request)
                if time.monotonic() - checked > _REASSURE_SECONDS:
                    checked = time.monotonic()
                    self._check_on_calls()
        except OSError:  # the scheduler is gone, which each run reports for itself
            self._gate.stopping.set()
        finally:
            for call in self._calls.values():
                call.over.set()

    def _handle(self, request: Any) -> None:
        match request:
            case ["admit", ticket, worker, model, tokens]:
                call = self._calls[ticket] = _Call(worker, Queue(ticket, self._client))
                arguments = call, ModelSettings.model_validate_json(model), tokens
                threading.Thread(target=self._hold, args=arguments, daemon=True).start()
            case ["leave", ticket] if ticket in self._calls:
                self._calls.pop(ticket).over.set()
            case ["rate_limited", model, delay]:
                self._gate.rate_limited(ModelSettings.model_validate_json(model), delay)
            case ["spent", *charge]:
                self._gate.spent(Charge(*charge))

    def _hold(self, call: _Call, model: ModelSettings, prompt_tokens: int) -> None:
        try:
            with self._gate.admit(model, prompt_tokens):
                call.answered.set()
                call.replies.put(["go"])
                call.over.wait()
        except Paused as pause:
            call.answered.set()
            call.replies.put(["pause", pause.reason, str(pause)])
            call.over.wait()
        call.replies.close()

    def _check_on_calls(self) -> None:
        """Free the places of workers that have died, and tell those who wait that we have not."""
        alive = self._client.nthreads()
        for ticket, call in list(self._calls.items()):
            if call.worker not in alive:
                self._calls.pop(ticket).over.set()
            elif not call.answered.is_set():
                call.replies.put(["wait"])
