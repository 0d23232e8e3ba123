"""The paid runs that an edit or an upgrade has taken out of a sweep."""

import reprlib
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ValidationError

from simlib.core.money import spend_text
from simlib.environments.params import RunParams
from simlib.runs.create import writing_to
from simlib.runs.identity import START, differing, digest_of, file_keys
from simlib.runs.layers import dotted
from simlib.store.manifest import Manifest
from simlib.sweeps.plan import Plan, Setting
from simlib.sweeps.spending import total_spend

_MOST_CHANGES = 6


class _Roster(BaseModel):
    """Kept for each name of a sweep, since a run alone cannot tell an edited sweep from another one."""

    runs: set[str] = set()
    given_up: set[str] = set()
    """Left behind, as the user knows."""


class LeftBehind:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._earlier = plan, plan.earlier
        self._file = plan.earlier.outputs / f"sweeps/{plan.sweep.file_name}-{digest_of(plan.sweep.name)[:8]}.json"
        self._paid = [setting for setting in plan.settings if setting.is_paid]
        self._roster = _Roster()
        with suppress(OSError, ValidationError):
            self._roster = _Roster.model_validate_json(self._file.read()) if self._paid else self._roster

    @cached_property
    def changes(self) -> dict[str, list[str]]:
        """By run id: what keeps the run out of the setting that is most like it."""
        in_use = {run.run_id for run in self._plan.runs}
        in_use |= {run.run_id for setting in self._paid for run in self._earlier.same_as(setting.identity)}
        alike = defaultdict(list)
        for id, run in self._earlier.runs.items() if self._paid else ():
            if run.total_tokens and id not in in_use:
                alike[self._earlier.kinds[id], id in self._roster.runs].append(run)
        found: dict[str, list[str]] = {}
        for runs in alike.values():
            if options := [self._changes(runs[0], heir) for heir in self._heirs(runs[0])]:
                found |= dict.fromkeys((run.run_id for run in runs), min(sorted(options), key=len))
        return found

    def note(self, *, only_new: bool = False) -> str | None:
        """How many there are, what they cost, and what changed."""
        ids = [id for id in self.changes if not (only_new and id in self._roster.given_up)]
        if not ids:
            return None
        spend = total_spend((self._earlier.runs[id].total_tokens, self._earlier.runs[id].cost_usd) for id in ids)
        changes = [text for text, _ in Counter(text for id in ids for text in self.changes[id]).most_common()]
        more = f"; and {len(changes) - _MOST_CHANGES:,} more" if len(changes) > _MOST_CHANGES else ""
        return (
            f"{len(ids):,} paid {'run is' if len(ids) == 1 else 'runs are'} left behind "
            f"({spend_text(spend.tokens, spend.cost_usd)}), and not counted. "
            f"What changed: {'; '.join(changes[:_MOST_CHANGES])}{more}."
        )

    def question(self) -> str | None:
        """For the user, if the sweep would pay for new runs while it leaves others behind."""
        paid_for = {id for id, run in self._earlier.runs.items() if run.total_tokens or run.status == "finished"}
        new = sum(run.run_id not in paid_for for run in self._plan.paid_runs)
        if not new or not (note := self.note(only_new=True)):
            return None
        return (
            f"{note}\n  To go on with what is stored, undo the change.\n"
            f"  To pay for {new:,} new {'run' if new == 1 else 'runs'}, add --leave-behind (in Python or a notebook, "
            "leave_behind=True). Nothing is deleted."
        )

    def accept(self) -> None:
        """Note the sweep's runs as they are now, so that only a further change is asked about."""
        planned = {run.run_id for run in self._plan.paid_runs}
        runs, given_up = self._roster.runs | planned, (self._roster.given_up | self.changes.keys()) - planned
        if (roster := _Roster(runs=runs, given_up=given_up)) != self._roster:
            with writing_to(self._earlier.outputs):
                self._file.write(roster.model_dump_json().encode())

    def _heirs(self, run: Manifest) -> list[Setting]:
        """The settings that may have taken this run's place. Another model is another entry, and takes none."""
        heirs = [setting for setting in self._paid if _shares_a_model(run, setting.params)]
        if run.run_id in self._roster.runs or run.rules_version != self._plan.study.rules_version:
            return heirs
        # Whichever sweep made it, this one would have used it but for an edit of a file that both name.
        return [heir for heir in heirs if self._has_the_settings_of(run, heir)]

    def _has_the_settings_of(self, run: Manifest, heir: Setting) -> bool:
        stored, wanted = dotted(run.params), dotted(heir.params)
        parts = differing(self._earlier.identity_of(run), heir.identity)
        is_alike = START not in parts and not any(map(_is_setting, parts))
        return is_alike and all(stored.get(key) == wanted.get(key) for key in file_keys(heir.params))

    def _changes(self, run: Manifest, heir: Setting) -> list[str]:
        if run.rules_version != self._plan.study.rules_version:
            return [f"the rules, since version {run.rules_version} in simlib {run.simlib_version}"]
        if not (before := self._earlier.identity_of(run)):
            return ["the settings that the study has"]
        return [
            f"{part} from {_shown(before.get(part))} to {_shown(heir.identity.get(part))}"
            if _is_setting(part)
            else part
            for part in differing(before, heir.identity)
        ]


def _shares_a_model(run: Manifest, params: RunParams) -> bool:
    """A new label at a new address is how the user names another model."""
    stored = dotted(run.params)
    blocks = [key.removesuffix("name") for key in stored if key.endswith("model.name")]
    return any(
        stored[f"{block}name"] == model.name
        and (stored.get(f"{block}label") == model.label or stored.get(f"{block}base_url") == model.base_url)
        for block in blocks
        for model in params.models().values()
    )


def _is_setting(part: str) -> bool:
    return " " not in part


def _shown(value: Any) -> str:
    return "null" if value is None else reprlib.repr(value)
