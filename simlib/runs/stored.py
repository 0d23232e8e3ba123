"""A stored run's settings, made fit to play again."""

import shlex
from collections.abc import Mapping
from typing import Any

import orjson

from simlib.core.errors import Diverged, InputError
from simlib.core.loading import is_import_path
from simlib.core.settings import suggest
from simlib.environments.params import RunParams
from simlib.environments.registry import STUDIES
from simlib.environments.study import Study
from simlib.models.settings import CONNECTION_FIELDS
from simlib.runs.identity import OUTPUT_CAPS, apis_in_force, changed_keys, differing
from simlib.runs.layers import dotted
from simlib.runs.params import load_params, with_study_of
from simlib.runs.plugins import is_moved_code, trusted_sources
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest

_UNTYPED_PURPOSES = ("turn", "chat", "summary", "supplier_reply")


def stored_params(
    run: Manifest,
    values: Mapping[str, Any],
    changes: Mapping[str, Any],
    named: RunParams | None = None,
    *,
    with_code: bool = True,
) -> RunParams:
    """Without `with_code`, as for a replay, only the study has to be one that this user has named."""
    require_known_study(run)
    if run.study in STUDIES:
        _require_todays_rules(run, STUDIES[run.study])
    needed = values if with_code else {"study": values.get("study")}
    params = load_params(values, changes, trusted_sources(needed, run.plugins, changes, named))
    _require_todays_rules(run, params.definition)
    return params


def require_known_study(run: Manifest) -> None:
    """A stored name only ever picks from the built-in studies: it is no path, and nothing is imported by it."""
    if run.study not in STUDIES and not (run.study.isidentifier() and is_import_path(run.params.get("study"))):
        raise InputError(f"{run.run_id} is of a study that is unknown here, {run.study[:60]!r}. {suggest('', STUDIES)}")


def _require_todays_rules(run: Manifest, study: Study) -> None:
    """No old rules are kept, so only the release that stored such a run can play it again."""
    if (run.study, run.rules_version) != (study.name, study.rules_version):
        release = f"simlib {run.simlib_version}; CHANGELOG.md says how to install a release"
        raise Diverged(
            f"{run.run_id} was played under rules version {run.rules_version} of the {run.study} study, and this is "
            f"version {study.rules_version} of {study.name}. To resume, fork or replay it, use "
            f"{release if run.study in STUDIES else 'the study as it was then'}. Its tables, report and monitor still "
            "open here."
        )


def resume_params(
    manifest: Manifest, recording: Recording, changes: Mapping[str, Any], named: RunParams | None
) -> RunParams:
    stored = recording.settings[max(recording.settings)]
    after = stored_params(manifest, stored, changes, named)
    before = with_study_of(after, stored)
    bills = [(key[1], entry["value"]["bill"]) for key, entry in recording.inputs.items() if "bill" in entry["value"]]
    has_replied = {bill["model"] for _, bill in bills}
    has_answered = {bill["model"] for purpose, bill in bills if purpose not in _UNTYPED_PURPOSES}
    values, apis = dotted(stored), apis_in_force(before)
    keys = [key for key in changed_keys(before, after) if not key.endswith("model.api")]
    for key in [*keys, *differing(apis, apis_in_force(after))]:
        section, _, field = key.partition("model.")
        is_connection = field.partition(".")[0] in CONNECTION_FIELDS
        # An endpoint that refuses a setting does so before it has answered anything that the setting bears on.
        depends_on_it = has_answered if field == "structured_mode" else has_replied
        is_unused = field not in ("", "name") and values.get(f"{section}model.name") not in {None, *depends_on_it}
        is_the_obstacle = manifest.end_reason == "output_cap" and field in OUTPUT_CAPS
        is_limit = key.startswith("limits.") and key != "limits.messages"  # that one ends a run, so it is a rule
        is_no_rule = is_limit or key == "concurrency" or is_moved_code(key, before, after)
        if not (is_no_rule or is_connection or is_unused or is_the_obstacle):
            wanted = dotted(after) | apis_in_force(after)
            raise InputError(_needs_a_fork(manifest, key, wanted.get(key), apis.get(key)))
    return after


def _needs_a_fork(run: Manifest, key: str, wanted: Any, api: str | None) -> str:
    value = wanted if isinstance(wanted, str) else orjson.dumps(wanted).decode()
    fork = f"simlib fork {run.run_id} --day {run.day} --set {shlex.quote(f'{key}={value}')}"
    if api:
        return (
            f"A resume cannot change {key} from {api} to {wanted}, since the model has replied. "
            f"To keep it at any address, add --set {key}={api}. To change it: {fork}"
        )
    return (
        f"A resume may change only limits on spend and time, and connection settings, not {key}. "
        f"To go on with other settings: {fork}"
    )
