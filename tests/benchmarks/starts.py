"""The tokens of a question about days 201 to 230: taken over from the operator, against played from day 1."""

import tempfile

import simlib
from tests.support.runs import NO_VECTORS
from tests.support.server import ModelServer
from tests.support.stand_ins import stand_in


def measure():
    server, rows = ModelServer(stand_in, keep_requests=False), []
    for window in (10_000, 30_000):
        base = {"study": "vending", "days": 230, "model": server.model(name="competent"), "memory": NO_VECTORS}
        content = {"base": base | {"context": {"max_tokens": window}}, "seeds": [1, 2, 3], "baselines": False}
        tokens = []
        for start in (None, {"player": "operator", "day": 200}):
            with tempfile.TemporaryDirectory() as outputs:
                sweep = simlib.sweep(content | {"start": start}, outputs=outputs, progress=False)
                assert set(sweep.runs["end_reason"]) == {"completed"}
                tokens.append(sweep.spend.tokens)
        result = f"{tokens[1] / tokens[0]:.1%} ({tokens[1]:,} of {tokens[0]:,} tokens)"
        rows.append((f"Days 201 to 230 from a start, against from day 1; window of {window:,}", result, "20% or less"))
    server.close()
    return rows
