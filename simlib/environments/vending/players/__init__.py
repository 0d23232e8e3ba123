"""Scripted players. They use a model's tools, and know only what those tools and their prompt told them."""

from simlib.agents.players import Player
from simlib.environments.vending.players.baselines import Idler, RandomPlayer
from simlib.environments.vending.players.operator import Operator
from simlib.environments.vending.players.routine import Routine


def scripted_player(name: str, seed: int) -> Player:
    if name == "random":
        return RandomPlayer(seed)
    if name in ("operator", "forgetful"):
        return Operator(keeps_notes=name == "operator")
    return Routine() if name == "routine" else Idler()
