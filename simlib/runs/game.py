"""Starting a game, or taking one up again: for your own program, a person or an MCP client."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from simlib.agents.players import AwaitingMove
from simlib.core.errors import InputError
from simlib.environments.params import RunParams
from simlib.runs.create import create_run, find_run
from simlib.runs.params import ParamsSource, load_params
from simlib.runs.repair import read_or_rebuild
from simlib.runs.runner import OpenRun
from simlib.runs.seat import Game
from simlib.runs.stored import stored_params
from simlib.store.folder import Folder, Location


def seat_params(source: ParamsSource, overrides: Mapping[str, Any], player: str) -> RunParams:
    """The params with an outside player in the first seat, unless they give it another."""
    params = load_params(source, overrides)
    if player not in params.PLAYERS:
        raise InputError(f"The {params.study} study has no seat for an outside player.")
    if params.scaffold:
        raise InputError("These params have a scaffold, which makes the moves itself. Use simlib run.")
    if any(setup.is_outside for setup in params.contestants()):
        return params
    return load_params(params, params.with_outside_player(player))


def play(
    params: ParamsSource = None,
    /,
    *,
    outputs: Location = None,
    run_id: str | None = None,
    played_by: str = "program",
    **overrides: Any,
) -> Game:
    """Start a run in which you make the moves, or with `run_id` alone take one up again."""
    folder = Folder.outputs(outputs)
    if run_id and params is None and not overrides:
        return _take_up(find_run(folder, run_id))
    checked = seat_params(params, overrides, played_by)
    return _take_up(create_run(folder, checked, run_id), checked)


def _take_up(run: Folder, named: RunParams | None = None) -> Game:
    manifest = read_or_rebuild(run)
    if manifest.status == "finished":
        raise InputError(f"{run.name} has finished.")
    params = named or stored_params(manifest, manifest.params, {}, with_code=False)
    if params.scaffold or not any(setup.is_outside for setup in params.contestants()):
        raise InputError(f"{run.name} has no seat for an outside player. Go on with: simlib resume {run.name}")
    opened = OpenRun(run, named=named)
    with suppress(AwaitingMove):
        opened.advance()
    return Game(opened)
