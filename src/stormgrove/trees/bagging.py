"""Random numbers, and the rows that each tree sees."""

from typing import NamedTuple

import numpy as np

from .lanes import kernel, peek, step


class Bag(NamedTuple):
    rows: np.ndarray
    draws: int
    """How many rows to draw with replacement; zero takes each once."""
    keep: np.ndarray
    alias: np.ndarray
    """Walker's alias table, for draws in proportion to weight. Empty for even draws."""
    weight: np.ndarray
    """A factor for each row of the table, applied after the draw. Empty for none."""


@step
def random_below(state: np.ndarray, limit: int) -> int:
    """An integer from 0 to limit − 1, by SplitMix64 (Steele, Lea and Flood 2014)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def alias_table(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An even draw of i stands with probability keep[i], and otherwise becomes alias[i] (Vose 1991)."""
    keep = weight * (len(weight) / weight.sum())
    alias = np.arange(len(weight), dtype=np.int32)
    donor = 0
    for i in range(len(weight)):
        short = i
        while keep[short] < 1 and alias[short] == short:
            while donor < len(weight) and keep[donor] < 1:
                donor += 1
            if donor == len(weight):
                break
            alias[short] = donor
            keep[donor] -= 1 - keep[short]
            short = donor
    return keep, alias


@kernel
def fill_bag(bag: Bag, state: np.ndarray, mass: np.ndarray) -> None:
    """Set the weight in one tree of each row of the table."""
    mass[:] = 0
    for i in range(bag.draws or len(bag.rows)):
        drawn = random_below(state, len(bag.rows)) if bag.draws else i
        if len(bag.alias):
            stands = random_below(state, 2**31) < bag.keep[drawn] * 2**31
            drawn += (peek(bag.alias, drawn) - drawn) * (not stands)
        mass[np.uint64(peek(bag.rows, drawn))] += np.float32(1)
    for row in range(len(bag.weight)):
        mass[row] *= bag.weight[row]
