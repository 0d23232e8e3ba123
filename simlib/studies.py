"""The one registry of studies."""

from simlib.environments.market.study import MARKET
from simlib.environments.vending.study import VENDING
from simlib.store.tables import CORE_TABLES

STUDIES = {study.name: study for study in (VENDING, MARKET)}
TABLES = (*CORE_TABLES, *(table for study in STUDIES.values() for table in study.tables))
