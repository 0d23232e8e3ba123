"""What a sweep's runs have spent by their stored files, whichever command ran them."""

import time
from collections.abc import Iterable
from contextlib import suppress

from simlib.core.errors import DamagedRun
from simlib.models.meter import Meter, Spend
from simlib.runs.create import run_exists
from simlib.runs.repair import read_or_rebuild, spend_in_journal
from simlib.store.folder import Folder
from simlib.store.manifest import Manifest

_RECOUNT_SECONDS = 1


def total_spend(bills: Iterable[tuple[int, float | None]]) -> Spend:
    spend = Spend()
    for tokens, cost in bills:
        spend.add(tokens, cost)
    return spend


class StoredSpend:
    """Keeps the sweep's meter up to what is stored."""

    def __init__(self, outputs: Folder, run_ids: Iterable[str], meter: Meter) -> None:
        self._outputs, self._changing, self._meter = outputs, set(run_ids), meter
        self._by_run: dict[str, Spend] = {}
        damaged = []
        for run_id in [run_id for run_id in self._changing if run_exists(outputs, run_id)]:
            try:
                manifest = read_or_rebuild(outputs / run_id)
            except DamagedRun:
                damaged.append(run_id)
                continue
            # After a kill run.json lags behind the journal, and it has no figure if one call's cost is unknown.
            if manifest.status == "running" or manifest.cost_usd is None:
                self._by_run[run_id] = spend_in_journal(outputs / run_id)
            self._note(manifest)
        # Some of a damaged run's bills may be lost, so it counts as no less than the dearest of the others.
        dearest = max(self._by_run.values(), key=lambda spend: spend.tokens, default=Spend())
        for run_id in damaged:
            self._by_run[run_id] = max(spend_in_journal(outputs / run_id), dearest, key=lambda spend: spend.tokens)
        self._tell_the_meter(time.monotonic())

    def refresh(self) -> None:
        """Now and then, take in what another command is spending on the same runs."""
        if (started := time.monotonic()) >= self._next_recount:
            with suppress(OSError):  # the runs report a lost connection themselves
                for run_id in self._changing.intersection(self._outputs.names()):
                    with suppress(DamagedRun):
                        self._note(Manifest.read(self._outputs / run_id))
            self._tell_the_meter(started)

    def _tell_the_meter(self, started: float) -> None:
        runs = self._by_run.values()
        sums = {name: sum(getattr(run, name) for run in runs) for name in ("tokens", "known_cost", "unpriced_tokens")}
        self._meter.raise_to(Spend(**sums, is_cost_known=all(run.is_cost_known for run in runs)))
        self._next_recount = started + max(_RECOUNT_SECONDS, 20 * (time.monotonic() - started))

    def _note(self, manifest: Manifest) -> None:
        spend = self._by_run.setdefault(manifest.run_id, Spend())
        spend.tokens = max(spend.tokens, manifest.total_tokens)
        spend.known_cost = max(spend.known_cost, manifest.cost_usd or 0)
        if manifest.status == "finished":
            self._changing.discard(manifest.run_id)
