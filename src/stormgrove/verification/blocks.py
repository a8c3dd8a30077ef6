"""The block bootstrap: what is resampled, how often each block is drawn, and the interval."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..errors import InputError
from ..recipe.verification import Resampling

FEWEST_BLOCKS = 10
# More blocks than this are dealt at random into this many bundles, which are resampled in their place.
# Sums over bundles have the same expected spread and skew as sums over blocks; one deal is off by about
# 1.6 % in the width of an interval, less than 2,000 resamples are. Each round of resamples deals anew.
BUNDLES = 2000
ROUND = 2500
_KM_PER_DEGREE = 111.2
_NEEDS = {"group": ["group"], "time": ["time"], "region": ["latitude", "longitude"], "row": []}


@dataclass(frozen=True)
class Blocks:
    method: str
    noun: str
    """What the blocks are, in the plural."""
    codes: np.ndarray
    """The block of each row, from 0 without gaps."""

    @property
    def count(self) -> int:
        return int(self.codes.max(initial=-1)) + 1

    def take(self, rows: np.ndarray) -> "Blocks":
        return replace(self, codes=_codes(self.codes[rows]))

    @property
    def shortage(self) -> str | None:
        """Why there is no interval, if there is none."""
        if self.count >= FEWEST_BLOCKS:
            return None
        return (
            f"There are no intervals: they need at least {FEWEST_BLOCKS} {self.noun} to resample, "
            f"and these cases make only {self.count}."
        )

    def rounds(self, resamples: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The order that sorts rows by block, then starts and weights as `Totals` takes them."""
        random = np.random.default_rng(seed)
        count = min(self.count, BUNDLES)
        for done in range(0, resamples, ROUND):
            codes = (random.permutation(self.count) % count)[self.codes] if self.count > count else self.codes
            order = np.argsort(codes.astype(np.int16), kind="stable")
            sizes = np.bincount(codes)
            draws = random.integers(count, size=(1 + min(ROUND, resamples - done), count), dtype=np.int32)
            draws[0] = np.arange(count)
            draws += count * np.arange(len(draws), dtype=np.int32)[:, None]
            weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
            yield order, np.cumsum(sizes) - sizes, weights.astype(np.float64)

    def tail(self, confidence: float) -> float:
        """The share of resamples to leave out on each side.

        Plain percentiles are too narrow with few blocks, so this is the expanded percentile interval
        (Hesterberg 2015, doi:10.1080/00031305.2015.1089789). Student's t is from its series in 1/ν.
        """
        z, freedom = NormalDist().inv_cdf((1 + confidence) / 2), self.count - 1
        t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
        return NormalDist().cdf(-t * (self.count / freedom) ** 0.5)


def _codes(values: np.ndarray | pd.Series) -> np.ndarray:
    """Numbered in sorted order, so that the order of rows does not change an interval."""
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0]


def _time_blocks(times: pd.Series, settings: Resampling) -> Blocks:
    start, end = times.min().floor("D"), times.max().floor("D") + pd.Timedelta(days=1)
    whole = max(1, (end - start) // settings.block)
    numbers = ((times - start) // settings.block).clip(upper=whole - 1)  # a short end joins the block before
    return Blocks("time", f"blocks of {settings.block.total_seconds() / 86400:g} days", _codes(numbers))


def _regions(keys: pd.DataFrame, side_km: float) -> Blocks:
    side = side_km / _KM_PER_DEGREE
    band = np.floor(keys["latitude"].to_numpy(np.float64) / side)
    squeeze = np.abs(np.cos(np.radians((band + 0.5) * side)))
    across = np.floor(keys["longitude"].to_numpy(np.float64) % 360 * squeeze / side)
    return Blocks("region", f"regions of {side_km:g} km", _codes(band * 1e6 + across))


def make_blocks(keys: pd.DataFrame, settings: Resampling) -> Blocks:
    """Storms, else blocks of time, else regions or sites, else rows. Rows that lack the key share a block."""
    known = {name for name in ("group", "time", "latitude", "longitude", "site") if name in keys}
    known = {name for name in known if keys[name].notna().any()}
    method: str = settings.resample
    if method == "auto":
        if "time" in known and len(known) > 1 and keys["time"].min() == keys["time"].max():
            known.remove("time")
        method = next(each for each, needs in _NEEDS.items() if known.issuperset(needs))
        if method == "row" and "site" in known:
            return Blocks("site", "sites", _codes(keys["site"]))
    if not known.issuperset(_NEEDS[method]):
        raise InputError(
            f"resample = {method!r} needs {' and '.join(_NEEDS[method])} for each row, and the table has "
            "none. Name that column, or leave resample at 'auto'."
        )
    if method == "group":
        return Blocks("group", "storms or other groups", _codes(keys["group"]))
    if method == "time":
        return _time_blocks(keys["time"], settings)
    if method == "region":
        return _regions(keys, settings.region_km)
    return Blocks("row", "rows", np.arange(len(keys)))
