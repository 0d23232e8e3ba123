"""Noticing a server that cuts prompts without saying so, which would pass for a model that forgets."""

# No server runs with less context, so a smaller count is a proxy's placeholder unless it has been seen to grow.
_SMALLEST_CONTEXT = 1024


class TruncationWatch:
    def __init__(self) -> None:
        self._lowest: int | None = None
        self._peak = 0
        self._sent_at_peak = 0

    def was_cut(self, sent: int, reported: int | None) -> bool:
        """`sent` is our estimate without tool schemas, which providers count in different ways."""
        if reported is None:
            return False
        self._lowest = min(self._lowest or reported, reported)
        stalled = reported <= self._peak * 1.02 and sent > self._sent_at_peak * 1.2
        if reported > self._peak * 1.02:
            self._peak, self._sent_at_peak = reported, sent
        is_a_real_count = reported >= _SMALLEST_CONTEXT or self._lowest * 1.2 < self._peak < self._sent_at_peak * 4
        return is_a_real_count and sent - reported > 300 and reported < sent * (0.75 if stalled else 0.45)
