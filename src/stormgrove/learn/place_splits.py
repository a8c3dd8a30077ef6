"""Splits in space: whole sites, and regions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..recipe.learning import Split
from .folds import Fold, Folds, UnsplittableError, equal_runs, rotate
from .places import has_position, points_km, site_codes


def _site_parts(keys: pd.DataFrame, parts: int, seed: int) -> np.ndarray:
    sites = site_codes(keys)
    if sites is None:
        raise UnsplittableError("This split needs sites. Name the site column, or latitude and longitude.")
    codes, names = sites
    return equal_runs(
        np.append(np.random.default_rng(seed).permutation(len(names)), -1)[codes], parts, "site"
    )


def by_sites(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    part = _site_parts(keys, split.folds, seed)
    return rotate(part, f"{part.max() + 1} folds of whole sites, each held out in turn.", "sites")


def hold_out_sites(folds: Folds, keys: pd.DataFrame, seed: int = 0, *, parts: int = 5) -> Folds:
    """The same folds, each tested on one part of the sites and trained on the other parts."""
    part = _site_parts(keys, parts, seed)
    count = part.max() + 1

    def narrowed(number: int, fold: Fold) -> Fold:
        held, seen = part == number % count, (part != number % count) & (part >= 0)
        calibrate = None if fold.calibrate is None else fold.calibrate[seen[fold.calibrate]]
        return Fold(fold.name, fold.train[seen[fold.train]], fold.test[held[fold.test]], calibrate)

    kept = [narrowed(number, fold) for number, fold in enumerate(folds.folds)]
    kept = [fold for fold in kept if len(fold.train) and len(fold.test)]
    if not kept:
        raise UnsplittableError("No fold has both sites to train on and other sites to test. Add sites.")
    description = f"{folds.description} Each fold is tested on 1 in {count} sites, unseen in its training."
    return replace(folds, folds=tuple(kept), description=description, method="sites-and-times")


def _bisect(points: np.ndarray, parts: int) -> np.ndarray:
    """Compact parts with equally many points, by cutting across the longest axis again and again."""
    part = np.zeros(len(points), dtype=np.intp)
    if parts > 1:
        centred = points - points.mean(axis=0)
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        order = np.argsort(centred @ (axis * np.sign(axis[abs(axis).argmax()])), kind="stable")
        first, second = np.split(order, [len(points) * (parts // 2) // parts])
        part[first] = _bisect(points[first], parts // 2)
        part[second] = parts // 2 + _bisect(points[second], parts - parts // 2)
    return part


def by_regions(keys: pd.DataFrame, split: Split, seed: int) -> Folds:
    from scipy.spatial import KDTree

    if not has_position(keys):
        raise UnsplittableError("A split into regions needs latitude and longitude. Name their columns.")
    codes, places = pd.factorize(keys["latitude"].to_numpy(float) + 1j * keys["longitude"].to_numpy(float))
    if len(places) < 2:
        raise UnsplittableError("All rows lie at one place, so they form no regions. Choose another split.")
    points = points_km(places.real, places.imag)
    region = _bisect(points, min(split.folds, len(points)))

    def clear(test: np.ndarray) -> np.ndarray:
        held = KDTree(points[pd.unique(codes[test])])
        return (held.query(points, distance_upper_bound=split.buffer_km + 1)[0] >= split.buffer_km)[codes]

    return rotate(
        np.append(region, -1)[codes],
        f"{region.max() + 1} regions, each held out in turn with a buffer of {split.buffer_km:g} km.",
        "regions",
        clear=clear,
        remedy=f"The area is too small for a buffer of {split.buffer_km:g} km: shorten `buffer_km`.",
    )
