"""Whether an error about the context's size really means that the prompt is too long."""

import re

from simlib.models.faults import Fault
from simlib.models.messages import Request
from simlib.models.settings import ModelSettings
from simlib.models.track_record import TrackRecord

_STATED_LIMIT = re.compile(
    r"(?:n_ctx=|(?:context|model|prompt) (?:length|size|window) (?:is |of |\()(?:only )?|allowed \(|\d(?: tokens)? > )"
    r"(\d{3,9})"
)


def blame_output_cap(fault: Fault, request: Request, model: ModelSettings, record: TrackRecord) -> Fault:
    """The same fault, unless the prompt would fit with less room kept for the reply."""
    limit = _stated_limit(fault)
    cap = model.sent_cap if limit and "max_tokens" in str(fault) else model.output_cap
    size = request.tokens * record.count_ratio
    if not cap or not (limit - cap * 2 < size and cap > limit / 10 and size < limit * 0.9 if limit else cap > size):
        return fault
    return Fault("output_cap", f"{fault}\nThe prompt would fit, but not with the reply: lower {model.output_cap_key}.")


def is_really_too_long(fault: Fault, request: Request, record: TrackRecord) -> bool:
    """The history has grown past all that this model has taken, and is near any limit that the error states."""
    is_largest_yet = 0 < record.largest_prompt * 0.9 <= request.tokens
    return is_largest_yet and request.tokens * record.count_ratio >= (_stated_limit(fault) or 0) / 2


def left_no_room_to_answer(request: Request, output_tokens: int | None, record: TrackRecord) -> bool:
    """For a reply that ran out of room: no cap explains it if longer replies have come whole to shorter prompts."""
    return (
        request.tokens >= record.largest_prompt and output_tokens is not None and output_tokens < record.largest_output
    )


def window_that_fits(fault: Fault, request: Request, record: TrackRecord) -> int:
    """A window in our own tokens, with room for the reply and for text that the server counts more dearly."""
    limit, largest = _stated_limit(fault), record.largest_prompt
    if limit and not largest:  # the server's count is unknown, and may be far above ours
        fits = min(limit, request.tokens) * 0.8
    else:
        fits = min(limit / record.count_ratio if limit else largest or request.tokens * 0.8, request.tokens)
    smallest = request.system.tokens + request.tools.tokens + 500
    return max(smallest, int(fits * 0.7)) // 100 * 100


def _stated_limit(fault: Fault) -> int | None:
    found = _STATED_LIMIT.search(re.sub(r"(?<=\d),(?=\d{3})", "", str(fault).lower()))
    return int(found[1]) if found else None
