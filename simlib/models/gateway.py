"""The one way to a model: journalled, metered, limited and retried."""

import random
import threading
import time
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception

from simlib.errors import Paused
from simlib.models.faults import Fault, window_that_fits
from simlib.models.messages import Json, Message, Request
from simlib.models.meter import Gate, Meter, Spend
from simlib.models.settings import ModelSettings
from simlib.models.truncation import TruncationWatch
from simlib.models.wire import read_usage, reply_message, request_body
from simlib.store.journal import Journal, digest
from simlib.store.manifest import now

if TYPE_CHECKING:
    from simlib.models.endpoint import Endpoint

# An address that has never answered is more likely mistyped than down for a while.
_FIRST_CONTACT_SECONDS = 5
_LONGEST_BACKOFF_SECONDS = 60


class ContextOverflow(Exception):
    """Under `keep_all`, the history has outgrown the model."""


class Gateway:
    def __init__(self, journal: Journal, meter: Meter, gate: Gate, concurrency: int) -> None:
        self.journal, self.meter, self._gate = journal, meter, gate
        self.spend_by_agent: dict[str, Spend] = defaultdict(Spend)
        """Inherited calls included, so that a fork's days match its parent's."""
        self.output_tokens: Counter[str] = Counter()
        """What each agent has written, probes aside."""
        self.stopping = threading.Event()
        self.trouble: str | None = None
        """The fault that is being retried now."""
        self._endpoints: dict[int, tuple[Endpoint, TruncationWatch]] = {}
        self._lock = threading.Lock()
        self._in_flight = threading.Semaphore(concurrency)

    def complete(self, request: Request, model: ModelSettings, request_digest: str | None = None) -> Json:
        """The reply to a request: its `message`, `finish_reason` and `context_tokens`."""
        is_live = False

        def fetch() -> Json:
            nonlocal is_live
            is_live = True
            return self._fetch(request, model)

        key = request_digest or digest_of(request, model)
        entry = self.journal.input(request.agent_id, request.purpose, key, fetch)
        reply: Json = entry["value"]
        if "overflow" in reply:
            raise ContextOverflow(reply["overflow"])
        inherited, bill = entry.get("inherited", False), reply["bill"]
        self.spend_by_agent[request.agent_id].add(bill["total_tokens"], bill["cost_usd"])
        if request.purpose != "probe":
            written = bill["total_tokens"] - (bill["prompt_tokens"] or bill["context_tokens"])
            self.output_tokens[request.agent_id] += written
        if not inherited and not is_live:
            self.meter.add(bill["total_tokens"], bill["cost_usd"], live=False)
        call = {"agent_id": request.agent_id, "purpose": request.purpose}
        self.journal.row("model_calls", **call, **bill, inherited=inherited, failed=False)
        return reply

    def close(self) -> None:
        for endpoint, _ in self._endpoints.values():
            endpoint.close()

    def _fetch(self, request: Request, model: ModelSettings) -> Json:
        endpoint, watch = self._connect(model)

        def wait(state: RetryCallState) -> float:
            fault: Any = state.outcome and state.outcome.exception()
            backoff = min(model.backoff_seconds * 2 ** min(state.attempt_number - 1, 20), _LONGEST_BACKOFF_SECONDS)
            return max(fault.delay or 0.0, backoff * random.uniform(0.5, 1), 0.001)

        def stop(state: RetryCallState) -> bool:
            fault: Any = state.outcome and state.outcome.exception()
            never_there = fault.cause == "unreachable" and not endpoint.has_answered
            bound = min(model.retry_seconds, _FIRST_CONTACT_SECONDS) if never_there else model.retry_seconds
            return (state.seconds_since_start or 0) + state.upcoming_sleep > bound

        passing = retry_if_exception(lambda error: isinstance(error, Fault) and error.passing)
        retrying = Retrying(retry=passing, wait=wait, stop=stop, sleep=self._sleep, reraise=True)
        try:
            return retrying(self._attempt, request, request_body(request, model), endpoint, watch)
        except Fault as fault:
            if fault.cause != "context_overflow":
                raise Paused(fault.cause, str(fault)) from None
            if request.overflow_ends_run:
                return {"overflow": str(fault)}
            run_id = self.journal.writer.run.name if self.journal.writer else "RUN_ID"
            raise Paused(
                fault.cause,
                f"{fault}\nThe window is larger than this model takes. Go on with one that fits: simlib fork {run_id} "
                f"--day {self.journal.day - 1} --set context.max_tokens={window_that_fits(fault, request.tokens)}",
            ) from None
        finally:
            self.trouble = None

    def _attempt(self, request: Request, body: bytes, endpoint: "Endpoint", watch: TruncationWatch) -> Json:
        model = endpoint.model
        with self._in_flight, self._gate.admit(model, request.tokens), self.meter.allow(model, request.tokens):
            if self.stopping.is_set():
                raise Paused("interrupted", "The run was stopped.")
            started = time.monotonic()
            content, fault = endpoint.post(body)
            bill = _bill(request, model, content, time.monotonic() - started)
            message = None if fault else reply_message(content["choices"][0]["message"])
            if message and bill["completion_tokens"] is None:
                bill["total_tokens"] += Message(message).tokens
            if is_billed := not fault or bill["prompt_tokens"] is not None:
                self.meter.add(bill["total_tokens"], bill["cost_usd"], live=True)
                self._gate.spent(bill["total_tokens"], bill["cost_usd"])
            if fault and fault.cause == "rate_limit":
                self._gate.rate_limited(model, fault.delay)
        if not fault and model.check_prompt_size and watch.was_cut(request, bill["prompt_tokens"]):
            fault = Fault(
                "prompt_cut",
                f"{model.url} counted {bill['prompt_tokens']:,} prompt tokens where about {request.tokens:,} were "
                "sent, so it cuts prompts silently. Give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), "
                "then resume. If only its count is wrong, set model.check_prompt_size=false.",
            )
        if not fault:
            return {"message": message, "bill": bill}
        call = {"agent_id": request.agent_id, "purpose": request.purpose}
        if is_billed:
            self.journal.failure("model_calls", **call, **bill, inherited=False, failed=True)
        self.journal.failure(
            "failed_attempts", **call, model=model.name, cause=fault.cause, message=str(fault), timestamp=now()
        )
        self.trouble = f"Retrying: {fault}"
        raise fault

    def _sleep(self, seconds: float) -> None:
        self.stopping.wait(seconds)

    def _connect(self, model: ModelSettings) -> tuple["Endpoint", TruncationWatch]:
        with self._lock:
            if id(model) not in self._endpoints:
                from simlib.models.endpoint import Endpoint  # the SDK is slow to import, and replays never need it

                self._endpoints[id(model)] = Endpoint(model), TruncationWatch()
            return self._endpoints[id(model)]


def digest_of(request: Request, model: ModelSettings) -> str:
    """Covers what is asked and of whom, but not how the endpoint is reached."""
    messages = [message.wire for message in request.messages]
    options = orjson.dumps(request.options)
    return digest(model.name.encode(), options, request.tools.wire, request.system.wire, *messages)


def _bill(request: Request, model: ModelSettings, content: Any, seconds: float) -> Json:
    usage = read_usage(content, model)
    finish_reason = None
    match content:
        case {"choices": [{"finish_reason": str(reason)}, *_]}:
            finish_reason = reason
    total = (usage["prompt_tokens"] or request.tokens) + (usage["completion_tokens"] or 0)
    facts = {"model": model.name, "context_tokens": request.tokens, "finish_reason": finish_reason}
    return facts | usage | {"total_tokens": total, "seconds": round(seconds, 3)}
