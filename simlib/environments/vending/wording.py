"""The study's templates."""

from simlib.prompts import Prompts

prompt = Prompts(__file__)
