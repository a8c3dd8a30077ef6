"""How contributions pass through a link or a calibrator."""

from collections.abc import Callable

import numpy as np

Curve = Callable[[np.ndarray], np.ndarray]


def share_through(curve: Curve | None, base: float, parts: np.ndarray) -> tuple[float, np.ndarray]:
    """A base and parts (rows by columns) whose sum is curve(base + the sum of the given parts).

    The parts that raise a forecast and those that lower it are two teams. Each team gets its effect on
    the curve, averaged over going first and going second, and divides that in proportion to its members'
    sizes (the RevealCancel rule of Shrikumar, Greenside and Kundaje 2017, arXiv:1704.02685). Under a rising
    curve no part changes sign, and nothing blows up where the teams cancel or the curve has a step.
    """
    if curve is None:
        return base, parts
    raising = np.maximum(parts, 0)
    lowering = parts - raising
    up, down = np.einsum("ij->i", raising), np.einsum("ij->i", lowering)
    start = float(curve(np.array([base]))[0])
    half_change = (curve(base + up + down) - start) / 2
    half_span = (curve(base + up) - curve(base + down)) / 2
    raising *= np.divide(half_change + half_span, up, out=np.zeros(len(up)), where=up != 0)[:, None]
    lowering *= np.divide(half_change - half_span, down, out=np.zeros(len(up)), where=down != 0)[:, None]
    raising += lowering
    return start, raising


def hold_within(bounds: tuple[float, float], base: float, parts: np.ndarray) -> tuple[float, np.ndarray]:
    """Where a sum passes a bound, the parts that push it there give up the excess, in proportion."""
    sums, held_base = np.einsum("ij->i", parts), float(np.clip(base, *bounds))
    excess = held_base + sums - np.clip(base + sums, *bounds)
    rows = np.flatnonzero(excess)
    pushing = np.maximum(parts[rows] * np.sign(excess[rows, None]), 0)
    parts[rows] -= pushing * (excess[rows] / np.maximum(pushing.sum(axis=1), 1e-300))[:, None]
    return held_base, parts
