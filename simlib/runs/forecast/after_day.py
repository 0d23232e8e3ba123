"""A forecast of a run's later days alone, for a model that takes over."""

from dataclasses import replace

from simlib.environments.params import RunParams
from simlib.models.meter import Spend
from simlib.runs.forecast.amounts import Amounts, Estimate
from simlib.runs.forecast.dry_run import dry_run_estimate


def estimate_after(params: RunParams, day: int) -> Estimate:
    """The stand-ins play the earlier days too, so that their windows are as full as the model's will be."""
    whole = dry_run_estimate(params)
    if not day:
        return whole
    earlier, limits = dry_run_estimate(params.model_copy(update={"days": day})), params.limits
    assumptions = [f"Only the days after day {day} are counted.", *whole.assumptions]
    later = Estimate(**vars(_less(whole, earlier)), high=_less(whole.high, earlier.high), assumptions=assumptions)
    return replace(later, warnings=later.limit_warnings("run", "limits", limits.tokens, limits.cost_usd, Spend()))


def _less(whole: Amounts, part: Amounts) -> Amounts:
    pairs = {name: (getattr(whole, name), getattr(part, name)) for name in Amounts.__dataclass_fields__}
    return Amounts(**{name: total and max(total - earlier, 0) for name, (total, earlier) in pairs.items()})
