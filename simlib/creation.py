"""Making a run's folder, new or forked, once everything that could stop it has been checked."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import orjson

from simlib.engine import Engine, rehearse
from simlib.environments.study import RunParams
from simlib.errors import Diverged, InputError
from simlib.layers import flattened
from simlib.models import keys
from simlib.models.settings import ModelSettings
from simlib.params import load_params
from simlib.settings import find_all, suggest
from simlib.store import segments
from simlib.store.folder import Folder
from simlib.store.journal import Recording, digest, encode
from simlib.store.manifest import MANIFEST, Manifest, now
from simlib.studies import STUDIES, study_of

_RUN_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,119}")


def new_run_id(study: str) -> str:
    return f"{study}-{now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_exists(outputs: Folder, run_id: str) -> bool:
    run = outputs / run_id
    return bool(_RUN_ID.fullmatch(run_id)) and ((run / MANIFEST).exists() or (run / "journal").exists())


def find_run(outputs: Folder, run_id: str) -> Folder:
    if not run_exists(outputs, run_id):
        known = []
        with suppress(OSError):
            known = [name for name in outputs.names() if run_exists(outputs, name)]
        raise InputError(f"There is no run {run_id[:120]} in {outputs}. {suggest(run_id, known[::-1][:500])}".strip())
    return outputs / run_id


def check_params(params: RunParams) -> Recording:
    """Raise an InputError for anything wrong with the settings or their files. Gives the start of a journal."""
    _refuse_secrets(params)
    recording = Recording(settings={1: params.model_dump(mode="json")}, files=params.data_files())
    Engine(recording)
    return recording


def check_keys(params: RunParams) -> None:
    """Raise an InputError unless this machine can make the run's calls and enforce its limits."""
    _refuse_secrets(params)
    for name, own in params.agents.items():
        if (model := own.model) and model.api_key_env and not model.base_url and params.model and params.model.base_url:
            _refuse_other_key(f"agents.{name}.model", model, params.model)
    for key, model in params.models().items():
        model.api_key(key)
        if params.limits.cost_usd is not None and not model.has_known_cost:
            raise InputError(
                f"limits.cost_usd cannot be enforced, since the cost of {model.name} is unknown. Set {key}.prices "
                f"(input, cached, output), or {key}.reports_cost=true if the endpoint's replies carry usage.cost."
            )


def _refuse_secrets(params: RunParams) -> None:
    for path, model in find_all(ModelSettings, params):
        keys.refuse_secrets(path, model)


def _refuse_other_key(path: str, model: ModelSettings, top_level: ModelSettings) -> None:
    if model.api_key_env != top_level.key_variable:
        raise InputError(f"{path} names a key of its own, so it needs its own {path}.base_url too.")


def check_ready(params: RunParams) -> None:
    check_keys(params)
    params.make_ready()


def create_run(outputs: Folder, params: RunParams, run_id: str | None = None) -> Folder:
    recording = check_params(params)
    check_ready(params)
    keys.remember(params.models().values())
    return store_run(outputs, run_id or new_run_id(params.study), params, recording)


def plan_fork(parent: Folder, day: int, changes: Mapping[str, Any]) -> tuple[RunParams, Recording]:
    """The settings and the inherited journal of a fork."""
    require_todays_rules(Manifest.read(parent))
    whole = Recording.read(parent)
    if day < 0:
        raise InputError("--day must be 0 or more.")
    before = whole.settings[max(first for first in whole.settings if first <= day + 1)]
    params = _fork_params(before, changes)
    recording = whole.through(day)
    engine, found = rehearse(recording, complete=True) if day and day <= whole.last_day else (Engine(recording), {})
    if engine.days_done < day and (day >= whole.last_day or not found):
        last = min(Manifest.read(parent).day, day - 1)
        raise InputError(f"--day {day}: {parent.name} has not completed that day. Its last complete day is {last}.")
    if found:
        raise diverged(parent, found)
    engine.simulation.configure(params)
    recording.settings[day + 1] = params.model_dump(mode="json")
    recording.inputs = {key: entry | {"inherited": True} for key, entry in recording.inputs.items()}
    return params, recording


def create_fork(parent: Folder, outputs: Folder, day: int, changes: Mapping[str, Any]) -> tuple[Folder, RunParams]:
    params, recording = plan_fork(parent, day, changes)
    check_stored_keys(params, changes)
    check_ready(params)
    lineage = {"parent_run_id": parent.name, "fork_day": day}
    return store_run(outputs, new_run_id(params.study), params, recording, **lineage), params


def check_stored_keys(params: RunParams, changes: Mapping[str, Any], named: RunParams | None = None) -> None:
    """For params that come from a run's folder, with the user's `changes`, or with all of them `named` by the user."""
    blocks = dict(find_all(ModelSettings, params))
    own = [*keys.named_by((key for key, _ in flattened(changes)), blocks), *(named.models().values() if named else ())]
    keys.require_named(params.models(), own)
    keys.remember(own)


def require_todays_rules(stored: Manifest) -> None:
    """No old rules are kept, so only the release that stored such a run can play it again."""
    current = study_of(stored).rules_version
    if stored.rules_version != current:
        raise Diverged(
            f"{stored.run_id} was played under rules version {stored.rules_version} of the {stored.study} study, and "
            f"this simlib has version {current}. To resume, fork or replay it, use simlib {stored.simlib_version}; "
            "CHANGELOG.md says how to install a release. Its tables, report and monitor still open here."
        )


def diverged(run: Folder, found: Mapping[str, str]) -> Diverged:
    table, difference = next(iter(found.items()))
    stored = Manifest.read(run)
    return Diverged(
        f"This code does not reproduce the journal of {run.name}, so nothing was changed.\n"
        f"First difference, in {table}, {difference}.\n"
        f"It was stored by simlib {stored.simlib_version} under rules version {stored.rules_version}. "
        "Its tables still open."
    )


def changed_keys(before: RunParams, after: RunParams) -> list[str]:
    old, new = (dict(flattened(params.model_dump(mode="json"))) for params in (before, after))
    # A null or empty section shows as changed through the keys that fill it.
    return [key for key in new | old if old.get(key) != new.get(key) and {} not in (old.get(key), new.get(key))]


def _fork_params(stored: Mapping[str, Any], changes: Mapping[str, Any]) -> RunParams:
    given = dict(flattened(changes))
    if "player" in given and not any(key.startswith("model") for key in given):
        given["model"] = None
    before = load_params(stored)
    for key in changed_keys(before, after := load_params(stored, given)):
        if not any(f"{key}.".startswith(f"{allowed}.") for allowed in before.FORKABLE):
            raise InputError(f"A fork cannot change {key}. It can change: {', '.join(before.FORKABLE)}.")
    return after


def rules_digest(params: RunParams, files: Mapping[str, Any]) -> str:
    """Equal for runs whose scores can be compared."""
    rules = [STUDIES[params.study].rules_version, params.rules(), files]
    return digest(orjson.dumps(rules, option=orjson.OPT_SORT_KEYS))


def new_manifest(run_id: str, params: RunParams, files: Mapping[str, Any], **lineage: Any) -> Manifest:
    study = STUDIES[params.study]
    return Manifest(
        run_id=run_id,
        study=study.name,
        model=params.label,
        scripted=all(casting.is_scripted for casting in params.contestants()),
        seed=params.seed,
        days=params.days,
        score_name=study.score_name(params),
        rules_version=study.rules_version,
        rules_digest=rules_digest(params, files),
        simlib_version=version("simlib"),
        params=params.model_dump(mode="json"),
        **lineage,
    )


def store_run(outputs: Folder, run_id: str, params: RunParams, recording: Recording, **lineage: Any) -> Folder:
    if not _RUN_ID.fullmatch(run_id):
        raise InputError("A run id is made of letters, digits, dots, dashes and underscores.")
    run, manifest = outputs / run_id, new_manifest(run_id, params, recording.files, **lineage)
    entries = [{"settings": values, "from_day": day} for day, values in sorted(recording.settings.items())]
    header = manifest.model_dump(include={"format_version", "rules_version", "simlib_version", *lineage})
    entries[0] |= header | {"files": recording.files}
    if run_exists(outputs, run_id):
        raise InputError(f"There is already a run {run_id} in {outputs}.")
    try:
        segments.segment(run, 0, 1).write(b"".join(map(encode, [*entries, *recording.inputs.values()])))
        manifest.write(run)
    except OSError as error:
        raise InputError(f"Cannot write to {outputs}: {error}") from None
    return run
