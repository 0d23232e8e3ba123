"""Random draws keyed by what they are for, so that no agent's action shifts another draw."""

from hashlib import blake2b
from random import Random
from statistics import NormalDist

_STANDARD_NORMAL = NormalDist()


def _bits(key: tuple[object, ...]) -> int:
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=8).digest())


def uniform(*key: object) -> float:
    """A draw from the open interval (0, 1). The key starts with the seed and the purpose."""
    return ((_bits(key) >> 12) + 0.5) / 2**52


def normal(*key: object) -> float:
    return _STANDARD_NORMAL.inv_cdf(uniform(*key))


def between(low: int, high: int, *key: object) -> int:
    """A whole number from `low` to `high`, both included."""
    return low + _bits(key) % (high - low + 1)


def stream(*key: object) -> Random:
    """A generator of its own, for a subject that needs several draws."""
    return Random(_bits(key))
