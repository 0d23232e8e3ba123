"""A tool: its signature is the schema, and its docstring is what the agent reads.

simlib run params/vending.yaml --set 'tools=[examples/tool.py:units_to_order]' --set model.name=gpt-6-luna
"""

import math

import simlib


def units_to_order(sold_per_day: float, in_stock: int, days_to_cover: int = 14) -> str:
    """Work out how many units of a product to order, so that it does not run out."""
    if sold_per_day < 0 or in_stock < 0:
        raise simlib.ToolError("Sales and stock cannot be negative.")  # the agent is told, and the run goes on
    missing = math.ceil(sold_per_day * days_to_cover) - in_stock
    return f"Order {missing} units." if missing > 0 else "You have enough."
