"""Live calls to one model: limited, metered and retried, until a reply comes that can be acted on."""

import random
import time
from functools import cached_property
from typing import TYPE_CHECKING

from simlib.core.errors import Paused
from simlib.models import overflow
from simlib.models.apis import APIS
from simlib.models.faults import Fault
from simlib.models.messages import Json, Request
from simlib.models.meter import Charge
from simlib.models.replies import read_bill, read_reply
from simlib.models.settings import ModelSettings
from simlib.models.spoiled import spoiled
from simlib.models.track_record import TrackRecord
from simlib.models.truncation import TruncationWatch, padded
from simlib.store.manifest import now

if TYPE_CHECKING:
    from simlib.models.endpoint import Endpoint
    from simlib.models.gateway import Gateway

# An address that has never answered is more likely mistyped than down for a while.
_FIRST_CONTACT_SECONDS = 5
_LONGEST_BACKOFF_SECONDS = 60


class Caller:
    def __init__(self, gateway: "Gateway", model: ModelSettings, record: TrackRecord) -> None:
        self._gateway, self.model, self._record = gateway, model, record
        self.watch = TruncationWatch()

    @cached_property
    def endpoint(self) -> "Endpoint":
        from simlib.models.endpoint import Endpoint  # the SDK is slow to import, and replays never need it

        return Endpoint(self.model)

    def close(self) -> None:
        if "endpoint" in vars(self):
            self.endpoint.close()

    def fetch(self, request: Request) -> Json:
        """The reply, or under `keep_all` an `overflow`. Any other lasting fault pauses the run."""
        started, causes = time.monotonic(), list[str]()
        try:
            while True:
                try:
                    return self._attempt(request)
                except Fault as fault:
                    causes.append(fault.cause)
                    if (wait := self._wait_after(fault, causes, time.monotonic() - started)) is None:
                        return self._given_up(fault, request)
                self._gateway.stopping.wait(wait)
        finally:
            self._gateway.trouble = None

    def _wait_after(self, fault: Fault, causes: list[str], seconds_used: float) -> float | None:
        """Before the next attempt. None if there is to be none."""
        backoff = min(self.model.backoff_seconds * 2 ** min(len(causes) - 1, 20), _LONGEST_BACKOFF_SECONDS)
        wait, bound = max(fault.delay or 0.0, backoff * random.uniform(0.5, 1), 0.001), self.model.retry_seconds
        if fault.cause == "unreachable" and not self.endpoint.has_answered:
            bound = min(bound, _FIRST_CONTACT_SECONDS)
        has_tries_left = fault.tries is None or causes.count(fault.cause) < fault.tries
        return wait if fault.passing and has_tries_left and seconds_used + wait <= bound else None

    def _given_up(self, fault: Fault, request: Request) -> Json:
        if fault.cause != "context_overflow":
            raise Paused(fault.cause, str(fault)) from None
        if request.overflow_ends_run and overflow.is_really_too_long(fault, request, self._record):
            return {"overflow": str(fault)}
        journal = self._gateway.journal
        policy = "--set context.policy=window " if request.overflow_ends_run else ""
        raise Paused(
            fault.cause,
            f"{fault}\nResume if the server has been given a longer context. Or go on with a window that fits: "
            f"simlib fork {journal.writer.run.name if journal.writer else 'RUN_ID'} --day {journal.day - 1} "
            f"{policy}--set context.max_tokens={overflow.window_that_fits(fault, request, self._record)}",
        ) from None

    def _attempt(self, request: Request) -> Json:
        model, record = self.model, self._record
        reply = self._post(request)
        bill = reply["bill"]
        try:
            self._refuse_cut_prompt(request, bill["prompt_tokens"])
            if fault := spoiled(request, reply, model, record):
                is_full = request.overflow_ends_run and bill["finish_reason"] == "length"
                if is_full and overflow.left_no_room_to_answer(request, bill["completion_tokens"], record):
                    fault = Fault("context_overflow", f"{model.url} had no room left for a reply.")
                raise self._recorded(request, fault)
        except (Fault, Paused):
            self._record_unused(request, bill)
            raise
        if request.reasoning_tokens and not request.is_typed:
            reply["reasoning_share"] = record.reasoning_share(request, bill["prompt_tokens"], model)
        return reply

    def _post(self, request: Request) -> Json:
        """One attempt, paid for whatever comes of it."""
        gateway, model, prices = self._gateway, self.model, self.model.known_prices
        body, checksum = APIS[model.chosen_api].body(request, model)
        with gateway.slots, gateway.gate.admit(model, request.tokens), gateway.meter.allow(model, request.tokens):
            if gateway.stopping.is_set():
                raise Paused("interrupted", "The run was stopped.")
            endpoint, started = self.endpoint, time.monotonic()
            content, fault = endpoint.post(body)
            reply = {} if fault else read_reply(content, model, checksum)
            bill = read_bill(request, model, content, reply, time.monotonic() - started, prices)
            if bill["finish_reason"] == "rejected":  # such an error has no usage, and a cost limit must go on working
                bill["cost_usd"] = gateway.meter.presumed(model, request.tokens, Charge.of(bill).output_tokens).cost
            is_billed = not fault or bill["prompt_tokens"] is not None or bool(bill["cost_usd"])
            charge = Charge.of(bill) if is_billed else None
            if fault and fault.may_be_billed and not is_billed:
                charge = gateway.meter.presumed(model, request.tokens)
            if charge:
                gateway.meter.add(charge, live=True)
                gateway.gate.spent(charge)
            if fault and fault.cause == "rate_limit":
                gateway.gate.rate_limited(model, fault.delay)
        if not fault:
            return reply | {"bill": bill} | ({"prices": prices.model_dump(exclude_defaults=True)} if prices else {})
        if is_billed:
            self._record_unused(request, bill)
        if fault.cause == "context_overflow":
            fault = overflow.blame_output_cap(fault, request, model, self._record)
        raise self._recorded(request, fault, None if is_billed else charge)

    def _refuse_cut_prompt(self, request: Request, counted: int | None) -> None:
        needed = self.watch.suspicion(request, counted) if self.model.check_prompt_size and request.messages else None
        if needed and counted:
            # More padding than this check needs, so that a healthy server is asked only a few times in a run.
            check = padded(request, needed - counted + counted // 2)
            try:
                bill = self._post(check)["bill"]
            except Fault as fault:
                if fault.cause not in ("context_overflow", "output_cap"):
                    raise
                self.watch.has_room_for(10**9)  # it refuses a prompt that is too long, so it cuts none
                return
            self._record_unused(check, bill)
            if (reached := bill["prompt_tokens"] or needed) < needed:
                message = (
                    f"{self.model.url} counted {counted:,} prompt tokens, and {reached:,} with "
                    f"{check.tokens - request.tokens:,} more words added, so it cuts prompts silently. "
                    "Give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH), then resume. If only its count "
                    "is wrong, resume with --set model.check_prompt_size=false."
                )
                raise self._recorded(request, Fault("prompt_cut", message))
            self.watch.has_room_for(reached)
        self.watch.has_room_for(counted)

    def _record_unused(self, request: Request, bill: Json) -> None:
        call = {"agent_id": request.agent_id, "purpose": request.purpose}
        self._gateway.journal.failure("model_calls", **call, **bill, inherited=False, failed=True)

    def _recorded(self, request: Request, fault: Fault, presumed: Charge | None = None) -> Fault:
        self._gateway.journal.failure(
            "failed_attempts",
            agent_id=request.agent_id,
            purpose=request.purpose,
            model=self.model.name,
            cause=fault.cause,
            message=str(fault),
            timestamp=now(),
            presumed_tokens=presumed and presumed.tokens,
            presumed_cost_usd=presumed and presumed.cost,
        )
        self._gateway.faults[fault.cause] += 1
        self._gateway.trouble = f"Retrying: {fault}"
        return fault
