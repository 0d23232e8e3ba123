"""The built-in studies, and what can be told of any stored run without importing its study."""

from typing import TYPE_CHECKING

from simlib.analysis.grading import claim_graders
from simlib.environments.market.study import MARKET
from simlib.environments.vending.study import VENDING
from simlib.store.frames import Graders
from simlib.store.manifest import Manifest
from simlib.store.tables import CORE_TABLES

if TYPE_CHECKING:
    from simlib.environments.presentation import Presentation

STUDIES = {study.name: study for study in (VENDING, MARKET)}
DEFAULT_STUDY = VENDING.name
TABLES = (*CORE_TABLES, *(table for study in STUDIES.values() for table in study.tables))


def graders_of(run: Manifest) -> Graders:
    if run.format_version == 1:  # it keeps the grades that it stored
        return {}
    return STUDIES[run.study].graders if run.study in STUDIES else claim_graders()


def presentation_of(study: str) -> "Presentation":
    from simlib.environments.presentation import Presentation  # charts are slow to import

    return STUDIES[study].presented() if study in STUDIES else Presentation()
