"""A prompt and a digest go on from the agent's last request. No order of requests may show that."""

import orjson
from hypothesis import given
from hypothesis import strategies as st

from simlib.models.apis import APIS
from simlib.models.gateway import digest_of
from simlib.models.messages import Message, Request
from simlib.models.settings import ModelSettings
from simlib.store.journal import digest

roles = st.lists(st.sampled_from(["user", "assistant"]), min_size=8, max_size=8)
# Each request is a stretch of the history, with or without a further option.
stretches = st.lists(st.tuples(st.integers(0, 1), st.integers(2, 8), st.booleans()), min_size=2, max_size=8)


@given(st.sampled_from(sorted(APIS)), st.sampled_from(["system", "user"]), roles, stretches)
def test_any_request_is_sent_and_digested_as_if_it_were_the_first(api, first_role, roles, stretches):
    def conversation():
        return [Message.of(role, f"Message {place}.") for place, role in enumerate([first_role, *roles])]

    model, kept = ModelSettings(name="m", api=api, cache_markers=False), conversation()
    for start, end, is_typed in stretches:
        options = {"answer": "Terms"} if is_typed else {}
        later, fresh = (
            Request("agent", "turn", system, history[start:end], 0, options=options)
            for system, *history in (kept, conversation())
        )
        assert APIS[api].body(later, model) == APIS[api].body(fresh, model)
        wires = [message.wire for message in (fresh.system, *fresh.messages)]
        assert digest_of(later, model) == digest(b"m", orjson.dumps(options), b"", *wires)
