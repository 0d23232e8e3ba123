"""The input bill of a 2,000-message run when a repeated prefix costs a tenth: large trims against sliding."""

import tempfile
from statistics import fmean

import simlib
from simlib.models.messages import Message, ToolSpecs
from tests.support.responders import shopkeeper
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer


def bill(context):
    """The bill in full-price tokens, and the mean prompt size, from the requests that the server received."""
    previous, prices, sizes = {}, [], []

    def respond(request):
        messages, agent = request["messages"], request["messages"][0]["content"]
        tokens = [ToolSpecs(request["tools"]).tokens, *(Message(message).tokens for message in messages)]
        before = previous.get(agent, [])
        shared = next(
            (at for at, (old, new) in enumerate(zip(before, messages, strict=False)) if old != new), len(before)
        )
        prices.append(sum(tokens) - 0.9 * sum(tokens[: shared + 1]) * bool(before))
        sizes.append(sum(tokens))
        previous[agent] = messages
        return shopkeeper(request) | {"content": "Let me think about what the business needs now. " * 5}

    server = ModelServer(respond, keep_requests=False)
    params = {"study": "vending", "days": 9999, "world": {"daily_fee": 0}, "limits": {"messages": 2000}}
    with tempfile.TemporaryDirectory() as outputs:
        simlib.run(params, context=context, model=server.model(), memory=NO_VECTORS, outputs=outputs, progress=False)
    server.close()
    return sum(prices), fmean(sizes)


def measure():
    ours, our_window = bill({})
    window = 30_000
    for _ in range(3):  # find the sliding window that gives the same mean prompt
        sliding, sliding_window = bill({"trim_to": 1, "max_tokens": window})
        window = round(window * our_window / sliding_window)
    result = f"{sliding / ours:.1f}x lower (mean prompts of {our_window:,.0f} and {sliding_window:,.0f} tokens)"
    return [("Input bill of 2,000 messages, against sliding", result, "4x lower")]
