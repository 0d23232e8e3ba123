"""All that could stop a run, checked before anything is stored or spent."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from simlib import agents
from simlib.core.errors import Diverged, InputError
from simlib.core.settings import find_all
from simlib.core.wording import TOOL_DESCRIPTIONS, read_wording
from simlib.environments.params import RunParams
from simlib.models import keys
from simlib.models.settings import Limits, ModelSettings
from simlib.runs.engine import Engine
from simlib.runs.layers import dotted
from simlib.runs.plugins import described, load_code
from simlib.store.folder import Folder
from simlib.store.journal import Recording
from simlib.store.manifest import Manifest

_SHARED_PROMPTS = Path(agents.__file__).parent / "prompts"


def check_params(params: RunParams, files: dict[str, Any] | None = None) -> Recording:
    """Raise an InputError for anything wrong with the settings, their files or their code. Gives a journal's start."""
    _refuse_secrets(params)
    study = params.definition
    recording = Recording(
        settings={1: params.model_dump(mode="json")},
        files=params.data_files() if files is None else files,
        wording=read_wording(filter(None, [_SHARED_PROMPTS, study.prompts]), study.answers, params.prompts),
        plugins=described(params, {}),
    )
    Engine(recording, params, load_code(params))  # which also collects the tools' schemas
    tools = recording.wording["tools"]
    # A folder may describe tools that these settings leave out, so only a near miss is taken for a mistake.
    for name in recording.wording["descriptions"].keys() - tools.keys():
        if near := get_close_matches(name, tools, 1, 0.85):
            raise InputError(f"prompts: {TOOL_DESCRIPTIONS} describes {name}. Did you mean {near[0]}?")
    return recording


def check_keys(params: RunParams) -> None:
    """Raise an InputError unless this machine can make the run's calls and enforce its limits."""
    _refuse_secrets(params)
    top_level = params.model if params.model and params.model.base_url else None
    for name, own in params.agents.items():
        variable = own.model.api_key_env if own.model and not own.model.base_url else None
        if variable and top_level and variable != top_level.key_variable:
            path = f"agents.{name}.model"
            raise InputError(f"{path} names a key of its own, so it needs its own {path}.base_url too.")
    for key, model in params.models().items():
        model.api_key(key)
    require_known_cost(params.limits, params.models())


def require_known_cost(limits: Limits, models: Mapping[str, ModelSettings], section: str = "limits") -> None:
    for key, model in models.items():
        if limits.cost_usd is not None and not model.has_known_cost:
            raise InputError(
                f"{section}.cost_usd cannot be enforced, since the cost of {model.name} is unknown. Set {key}.prices "
                f"(input, cached, output), or {key}.reports_cost=true if the endpoint's replies carry usage.cost."
            )


def check_ready(params: RunParams) -> None:
    check_keys(params)
    params.make_ready()


def check_stored_keys(params: RunParams, changes: Mapping[str, Any], named: RunParams | None = None) -> None:
    """For params that come from a run's folder, with the user's `changes`, or with all of them `named` by the user."""
    blocks = dict(find_all(ModelSettings, params))
    own = [*keys.named_by(dotted(changes), blocks), *(named.models().values() if named else ())]
    keys.require_named(params.models(), own)
    keys.remember(own)


def diverged(run: Folder, found: Mapping[str, str]) -> Diverged:
    table, difference = next(iter(found.items()))
    stored = Manifest.read(run)
    return Diverged(
        f"This code does not reproduce the journal of {run.name}, so nothing was changed.\n"
        f"First difference, in {table}, {difference}.\n"
        f"It was stored by simlib {stored.simlib_version} under rules version {stored.rules_version}. "
        "Its tables still open."
    )


def _refuse_secrets(params: RunParams) -> None:
    for path, model in find_all(ModelSettings, params):
        keys.refuse_secrets(path, model)
