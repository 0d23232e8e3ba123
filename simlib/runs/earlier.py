"""Finding the stored runs of a setting, so that none is paid for twice and none passes for another."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import count

from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.runs.identity import (
    CODE,
    OUTPUT_CAPS,
    Identity,
    differing,
    digest_of,
    place_of,
    raised_caps,
    run_id_of,
    stored_identity,
)
from simlib.runs.params import load_params
from simlib.runs.repair import spend_in_journal
from simlib.runs.results import warehouse
from simlib.store.folder import Folder
from simlib.store.manifest import Manifest

Place = tuple[int, int]
"""A seed and a repeat."""

_CAPS = tuple(f"model.{cap}" for cap in OUTPUT_CAPS)


class EarlierRuns:
    """The runs of one study that sweeps and notebooks have stored, if a model or a plug-in has a part in them."""

    def __init__(self, outputs: Folder, study: RunParams) -> None:
        self.outputs, self._study = outputs, study
        self.runs: dict[str, Manifest] = {}
        self.kinds: dict[str, str] = {}
        """By run id. Runs of one kind differ only by seed and repeat, so what holds for one holds for all."""
        self._read: dict[str, tuple[RunParams | None, Identity]] = {}
        self._by_fingerprint: dict[str, list[Manifest]] = defaultdict(list)
        self._stopped: dict[Place | None, list[Manifest]] = defaultdict(list)
        names = []
        with suppress(OSError):  # whatever stores or reads a run next says what is wrong with the folder
            names = outputs.names()
        for run in warehouse(outputs).manifests(filter(place_of, names)):
            if run.study == study.definition.name and (run.plugins or run.total_tokens or not run.scripted):
                self._add(run)

    def params_of(self, run: Manifest) -> RunParams | None:
        """None if today's study cannot read them."""
        return self._read[self.kinds[run.run_id]][0]

    def identity_of(self, run: Manifest) -> Identity:
        return self._read[self.kinds[run.run_id]][1]

    def same_as(self, wanted: Identity) -> list[Manifest]:
        """On any seed."""
        return self._by_fingerprint.get(digest_of(wanted), [])

    def run_ids(
        self, settings: Mapping[str, tuple[RunParams, Identity]], places: Collection[Place]
    ) -> dict[tuple[str, Place], str]:
        """The id of each setting's run at each place. `settings` are by fingerprint."""
        found = {
            (fingerprint, place): self._own_id(fingerprint, wanted, place)
            for fingerprint, (_, wanted) in settings.items()
            for place in places
        }
        taken = set(found.values())
        # A run that has gone on with a setting already comes before one that could.
        for is_ready in (True, False):
            for (fingerprint, place), run_id in sorted(found.items()):
                params, wanted = settings[fingerprint]
                runs = self._by_fingerprint.get(fingerprint, []) if is_ready else self._waiting(params, wanted, place)
                free = [run for run in runs if run.run_id not in taken and place_of(run.run_id) == place]
                if free and run_id not in self.runs:
                    found[fingerprint, place] = max(free, key=lambda run: run.day).run_id
                    taken.add(found[fingerprint, place])
        return found

    def _add(self, run: Manifest) -> None:
        if run.status == "interrupted" and not run.total_tokens:  # after a kill, run.json lags behind the journal
            spend = spend_in_journal(self.outputs / run.run_id)
            run.total_tokens, run.cost_usd = spend.tokens, spend.cost_usd
        values = run.params | {"study": self._study.study, "seed": 0}
        kind = digest_of([values, run.rules_version, run.files_digest, run.wording_digest, run.plugins, run.starts])
        if kind not in self._read:
            self._read[kind] = None, {}
            with suppress(InputError):
                params = load_params(values, code=self._study.sources)
                self._read[kind] = params, stored_identity(params, run)
        self.runs[run.run_id], self.kinds[run.run_id] = run, kind
        self._by_fingerprint[digest_of(self.identity_of(run))].append(run)
        if run.status == "failed" or run.end_reason == "output_cap":
            self._stopped[place_of(run.run_id)].append(run)

    def _own_id(self, fingerprint: str, wanted: Identity, place: Place) -> str:
        """Its id follows from the setting, unless a resume has made the run of that id another setting's."""
        ids = (digest_of([fingerprint, attempt]) if attempt else fingerprint for attempt in count())
        run_ids = (run_id_of(self._study.definition.name, id, *place) for id in ids)
        return next(id for id in run_ids if id not in self.runs or self._is_still(self.runs[id], wanted))

    def _is_still(self, run: Manifest, wanted: Identity) -> bool:
        return all(
            part.endswith(_CAPS) or (part.startswith(CODE) and run.status == "failed")
            for part in differing(self.identity_of(run), wanted)
        )

    def _waiting(self, params: RunParams, wanted: Identity, place: Place) -> Iterator[Manifest]:
        """The runs that stopped for want of just what this setting has changed: mended code, or a higher output cap."""
        for run in self._stopped.get(place, ()):
            cures = {CODE + slot for slot in run.plugins} if run.status == "failed" else set(raised_caps(run, params))
            if cures.issuperset(differing(self.identity_of(run), wanted)):
                yield run
