"""The one registry of studies."""

from simlib.environments.market.study import MARKET
from simlib.environments.study import Study
from simlib.environments.vending.study import VENDING
from simlib.errors import InputError
from simlib.settings import suggest
from simlib.store.manifest import Manifest
from simlib.store.tables import CORE_TABLES

STUDIES = {study.name: study for study in (VENDING, MARKET)}
TABLES = (*CORE_TABLES, *(table for study in STUDIES.values() for table in study.tables))


def study_of(run: Manifest) -> Study:
    """A stored name only ever picks from the registry: it is no path, and nothing is imported by it."""
    if run.study not in STUDIES:
        raise InputError(f"{run.run_id} is of a study that is unknown here, {run.study[:60]!r}. {suggest('', STUDIES)}")
    return STUDIES[run.study]
