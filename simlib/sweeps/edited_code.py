"""Finding a sweep's runs from before an edit of their plug-ins. The edit changed the ids that they would have today."""

from collections.abc import Iterable
from dataclasses import replace

from simlib.environments.params import RunParams
from simlib.runs.identity import fingerprint, run_id_of
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest


class EarlierRuns:
    """Those of one setting."""

    def __init__(self, params: RunParams, made_with: Recording, stored: Iterable[Manifest]) -> None:
        self._study, self._code = params.definition.name, _digests(made_with.plugins, "digest")
        self._stored = {run.run_id: run for run in stored if run.plugins.keys() == self._code.keys()}
        first_versions = {tuple(_digests(run.plugins, "first_digest").items()) for run in self._stored.values()}
        self._fingerprints = [
            fingerprint(params, replace(made_with, plugins={slot: {"digest": digest} for slot, digest in version}))
            for version in sorted(first_versions)
            if dict(version) != self._code
        ]

    def of(self, seed: int, repeat: int) -> list[Manifest]:
        ids = (run_id_of(self._study, earlier, seed, repeat) for earlier in self._fingerprints)
        return [self._stored[id] for id in ids if id in self._stored]

    def mended(self, seed: int, repeat: int) -> str | None:
        """The run that has gone on with today's code, or else the furthest one that is waiting for a mend."""
        runs = sorted(self.of(seed, repeat), key=lambda run: -run.day)
        gone_on = [run for run in runs if _digests(run.plugins, "digest") == self._code]
        return next((run.run_id for run in gone_on or [run for run in runs if run.status == "failed"]), None)


def _digests(plugins: dict[str, dict[str, str]], which: str) -> dict[str, str]:
    return {slot: plugin[which] for slot, plugin in plugins.items()}
