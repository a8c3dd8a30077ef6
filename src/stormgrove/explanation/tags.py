"""Which features belong together, from the tags that they carry."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from ..errors import InputError, suggestion
from ..recipe.explanation import Tag
from ..tables.sample_table import Feature, offset_label

TAGS: tuple[str, ...] = get_args(Tag)
Grouping = str | Mapping[str, Sequence[str]]
"""A tag, or the names of the features in each group."""


def _label(feature: Feature, tag: str) -> str:
    if tag == "lag":
        hours = feature.lag or 0
        return f"{abs(hours):g} h {'earlier' if hours > 0 else 'later'}" if hours else "current"
    if tag == "offset":
        return offset_label(feature.offset or (0, 0))
    if tag in ("feature", "field"):
        return (tag == "field" and feature.field) or feature.name
    return getattr(feature, tag) or f"no {tag}"


def positions(features: Sequence[Feature], names: Sequence[str]) -> list[int]:
    known = {feature.name: at for at, feature in enumerate(features)}
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in known:
            raise InputError(f"The model has no feature {name!r}. {suggestion(str(name), known)}")
    return list(dict.fromkeys(known[name] for name in names))


def groups_of(features: Sequence[Feature], by: Grouping) -> dict[str, list[int]]:
    """The positions of the features in each group."""
    if not isinstance(by, str):
        if not by:
            raise InputError("There are no groups. Name a tag, or at least one group of features.")
        if empty := [name for name, members in by.items() if not len(members)]:
            raise InputError(f"The group {empty[0]!r} is empty. Name at least one feature in it.")
        return {name: positions(features, members) for name, members in by.items()}
    if by not in TAGS:
        raise InputError(f"Features have no tag {by!r}. {suggestion(by, TAGS)}")
    groups: dict[str, list[int]] = {}
    for at, feature in enumerate(features):
        groups.setdefault(_label(feature, by), []).append(at)
    return groups


def partition(features: Sequence[Feature], by: Grouping) -> dict[str, list[int]]:
    """Groups that hold every feature once, so that sums over them lose nothing."""
    groups = groups_of(features, by)
    uses = np.bincount([at for members in groups.values() for at in members], minlength=len(features))
    if (uses > 1).any():
        name = features[int(uses.argmax())].name
        raise InputError(f"The feature {name!r} is in two groups and would count twice. Keep it in one.")
    if rest := np.flatnonzero(uses == 0).tolist():
        groups["other"] = groups.get("other", []) + rest
    return groups


def telling_tags(features: Sequence[Feature]) -> list[str]:
    """The tags that join some features and part others."""
    return [tag for tag in TAGS if 1 < len(groups_of(features, tag)) < len(features)]


def sum_columns(values: np.ndarray, groups: Mapping[str, Sequence[int]]) -> np.ndarray:
    members = np.zeros((values.shape[1], len(groups)))
    for column, rows in enumerate(groups.values()):
        members[rows, column] = 1
    return values @ members
