"""Random numbers for rules: SplitMix64, whose whole state is one game's `stream`, a uint64 [1]."""

import numpy as np

from .compiling import rule


@rule
def scramble(bits: np.ndarray) -> np.ndarray:
    """Mix uint64s so that near values become unrelated. Also turns an array of seeds into streams."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@rule
def uniform(stream: np.ndarray) -> float:
    """A float in [0, 1)."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return float(np.int64(scramble(stream[0]) >> np.uint64(11))) * 2.0**-53


@rule
def below(stream: np.ndarray, count: int) -> int:
    """An integer from 0 to `count` - 1."""
    return int(uniform(stream) * count)
