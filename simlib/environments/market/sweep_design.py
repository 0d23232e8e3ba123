"""The baselines of a market sweep, and its treatment."""

from simlib.environments.sweep_study import SweepDesign

# The trader forgets by rule, so its baseline keeps the window: it shows what trimming alone costs.
DESIGN: SweepDesign = SweepDesign("trader", lambda params: [DESIGN.scripted_cast], {"world.arm": "isolated"})
