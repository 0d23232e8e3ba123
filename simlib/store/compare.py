"""The one meaning of "the same tables"."""

from collections.abc import Mapping

import polars as pl

Tables = Mapping[str, pl.DataFrame]

_NOT_OF_THE_WORLD = {"run_id", "seconds", "inherited", "served_by"}
# Running totals count the probes as well.
_PROBE_TOTALS = {"total_tokens", "cost_usd", "hallucinations"}


def differences(left: Tables, right: Tables, *, probes: bool = True) -> dict[str, str]:
    """What differs, by table. Row order, run ids, addresses, wall-clock columns and failed attempts are left out."""
    found = {}
    for name in sorted((left.keys() & right.keys()) - {"runs", "failed_attempts", "plugin_changes"}):
        ours, theirs = _comparable(name, left[name], probes), _comparable(name, right[name], probes)
        if ours.height != theirs.height:
            found[name] = f"{ours.height:,} rows against {theirs.height:,}"
        elif unequal := [column for column in ours.columns if not ours[column].equals(theirs[column])]:
            found[name] = f"values differ in {', '.join(unequal)}"
    return found


def _comparable(name: str, frame: pl.DataFrame, probes: bool) -> pl.DataFrame:
    if name == "model_calls":
        frame = frame.filter(~pl.col("failed"), probes | ~pl.col("purpose").str.starts_with("probe"))
    if name in ("claims", "statements") and not probes:
        frame = frame.filter(pl.col("source") != "probe")
    left_out = _NOT_OF_THE_WORLD | (_PROBE_TOTALS if name == "agent_days" and not probes else set())
    frame = frame.drop(left_out, strict=False)
    return frame.sort(frame.columns)
