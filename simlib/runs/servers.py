"""One model name at two addresses: a server that has moved, or two servers to compare. Only the user knows which."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import orjson

from simlib.environments.params import RunParams
from simlib.models.settings import ModelSettings
from simlib.runs.create import writing_to
from simlib.runs.earlier import EarlierRuns
from simlib.runs.identity import Identity
from simlib.store.folder import Folder

_MOVES = "moves.json"


@dataclass(frozen=True)
class OtherServer:
    """A stored run whose model answered from another address than the one that its setting has now."""

    run_id: str
    key: str
    model: ModelSettings
    stored_url: str

    @property
    def move(self) -> str:
        """A move says that two addresses are one model, so it holds both ways."""
        return " ".join([self.model.shown_name, *sorted([self.stored_url, self.model.url])])

    def __str__(self) -> str:
        return f"{self.key} ({self.model.shown_name}) answered from {self.stored_url}, and is now at {self.model.url}"


def other_servers(
    earlier: EarlierRuns, params: RunParams, wanted: Identity, run_ids: Iterable[str]
) -> list[OtherServer]:
    """Among these runs of a setting, and its runs on other seeds. Moves that the user has confirmed are left out."""
    runs = [*earlier.same_as(wanted), *(earlier.runs[id] for id in run_ids if id in earlier.runs)]
    models = params.models()
    found = [
        OtherServer(run.run_id, key, models[key], stored.url)
        for run in {run.run_id: run for run in runs}.values()
        if run.total_tokens and (own := earlier.params_of(run))
        for key, stored in own.models().items()
        if key in models and stored.url != models[key].url
    ]
    moves = _moves(earlier.outputs) if found else set()
    return [other for other in found if other.move not in moves]


def note_moves(outputs: Folder, others: Iterable[OtherServer]) -> None:
    moves = _moves(outputs) | {other.move for other in others}
    with writing_to(outputs):
        (outputs / _MOVES).write(orjson.dumps(sorted(moves), option=orjson.OPT_INDENT_2))


def which_is_meant(others: list[OtherServer], how_to_move: str, how_to_label: str) -> str:
    count = len({other.run_id for other in others})
    return (
        f"In {count:,} stored {'run' if count == 1 else 'runs'}, {others[0]}.\n"
        f"  If it is the same model and the server has moved, keep its runs: {how_to_move}\n"
        f"  If it is another server, give it runs of its own: {how_to_label}"
    )


def label_for(model: ModelSettings) -> str:
    """One that tells this server's model from another of its name."""
    parts = urlsplit(model.url)
    return f"{model.name[-50:]}@{parts.netloc}{parts.path.removesuffix('/v1')}"[:100]


def _moves(outputs: Folder) -> set[str]:
    with suppress(OSError, ValueError, TypeError):  # without the file, the user is just asked again
        return set(map(str, orjson.loads((outputs / _MOVES).read())))
    return set()
