from itertools import pairwise
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from simlib import agents
from simlib.agents.history import History
from simlib.agents.policies import BUILT_IN, Context
from simlib.agents.settings import ContextSettings
from simlib.core.wording import Wording, read_wording
from simlib.models.messages import Message
from simlib.models.tokens import clip, estimate_tokens
from tests.support.runs import assert_well_formed
from tests.support.server import call, calls

sizes = st.one_of(st.integers(1, 60), st.integers(1, 3000))
turns = st.lists(st.tuples(sizes, st.lists(sizes, max_size=30)), min_size=1, max_size=25)


WORDING = Wording(read_wording([Path(agents.__file__).parent / "prompts"], (), None))


def fit(history, settings, room):
    context = Context(
        history.view,
        history.messages,
        history.view_size,
        room,
        settings.trim_to,
        ask=lambda system, text: "summary " * 999,
        similar=lambda query, messages, count: list(messages)[-count:],
        size=lambda messages: sum(message.tokens for message in messages),
        wording=WORDING,
    )
    history.show(BUILT_IN[settings.policy](context))


def views(script, context, room):
    history = History()
    history.append(Message.of("user", "Begin."))
    for number, (written, results) in enumerate(script):
        made = [
            call("tool", f"{number}-{index}", text="word " * written * (index == 0)) for index in range(len(results))
        ]
        history.append(Message(calls(*made)) if made else Message.of("user", "word " * written))
        for one, size in zip(made, results, strict=True):
            history.append(Message({"role": "tool", "tool_call_id": one["id"], "content": "123, " * size}))
        fit(history, context, room)
        yield history


@given(
    turns,
    st.sampled_from(sorted(BUILT_IN.keys() - {"keep_all"})),
    st.sampled_from([0.1, 0.6, 1]),
    st.integers(60, 4000),
)
def test_any_history_fits_its_window_and_stays_well_formed(script, policy, trim_to, room):
    for history in views(script, ContextSettings(policy=policy, trim_to=trim_to), room):
        assert history.view_tokens == sum(message.tokens for message in history.view) <= room
        assert_well_formed(
            {"messages": [{"role": "system", "content": "s"}, *(message.data for message in history.view)]}
        )


def test_the_default_trim_keeps_the_prefix_far_more_often_than_sliding():
    def changes(**settings):
        starts = [history.window_start for history in views([(5, [20])] * 500, ContextSettings(**settings), 5000)]
        return sum(first != second for first, second in pairwise(starts))

    assert changes(policy="keep_all") == 0 < changes() < changes(trim_to=1) / 20


@given(st.text(), st.integers(5, 50))
def test_clipping_keeps_its_bound(text, tokens):
    assert estimate_tokens(clip(text, tokens)) <= tokens
    assert text.startswith(clip(text, tokens).removesuffix(" [cut]"))
