"""What an export may tell of a run. All of it has been through the redaction."""

from functools import cached_property
from typing import Any

from simlib.analysis.source import share_one_history
from simlib.runs.export.redaction import Redaction
from simlib.runs.layers import flattened, without
from simlib.runs.results import Run
from simlib.runs.transcripts import Row, Transcripts, read_transcripts, require_agent

_FACTS = {
    *("run_id", "study", "model", "scripted", "seed", "status", "end_reason", "day", "days", "score", "score_name"),
    *("total_tokens", "cost_usd", "parent_run_id", "fork_day", "rules_version", "rules_digest", "wording_digest"),
    *("format_version", "simlib_version", "created_at", "updated_at"),
}


class Outgoing:
    def __init__(self, run: Run, agent: str | None) -> None:
        self.run, self.redact, manifest = run, Redaction(run), run.manifest
        self.facts: Row = self.redact(manifest.model_dump(mode="json", include=_FACTS))
        connection = [key for key, _ in flattened(manifest.params) if key.endswith((".base_url", ".api_key_env"))]
        self.settings: Row = self.redact(without(manifest.params, connection))
        self.transcripts: Transcripts = self.redact(read_transcripts(run))
        self.is_shared = share_one_history(run)
        if agent is not None:
            require_agent(run, self.transcripts, agent)
        self.agents = list(self.transcripts) if agent is None else [agent]

    def rows(self, query: str) -> list[Row]:
        return list(self.redact(self.run.sql(query).to_dicts()))

    def player(self, message: Row) -> str:
        """Who played that day: a fork or a sweep's start changes it."""
        by_day = self._players.get(message["agent_id"], {})
        return str(by_day.get(message["day"]) or self.facts["model"])

    def labels(self, message: Row) -> list[Row]:
        return self._labels.get((message["agent_id"], message["seq"]), [])

    @cached_property
    def _players(self) -> dict[str, dict[int, str]]:
        rows = self.rows("select agent_id, list(day) as days, list(player) as players from agent_days group by 1")
        return {row["agent_id"]: dict(zip(row["days"], row["players"], strict=True)) for row in rows}

    @cached_property
    def _labels(self) -> dict[Any, list[Row]]:
        found: dict[Any, list[Row]] = {}
        for row in self.rows("select * exclude (run_id, day) from labels order by all"):
            found.setdefault((row.pop("agent_id"), row.pop("seq")), []).append(row)
        return found
