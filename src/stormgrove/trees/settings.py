"""A forest's settings, which have scikit-learn's names and meanings."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ..errors import InputError

CRITERIA = {"squared_error": 0, "friedman_mse": 0, "gini": 1, "entropy": 2, "log_loss": 2}
"""Each name's number in the kernels."""


def _whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _number(value: Any, most: float = math.inf) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= most


def _fraction(value: Any, most: float = 1.0) -> bool:
    return not isinstance(value, Integral) and _number(value, most) and value > 0


_VALID = {
    "n_estimators": (lambda n: _whole(n, 1), "a whole number from 1"),
    "criterion": (lambda name: name in list(CRITERIA), "gini, entropy, log_loss or squared_error"),
    "max_depth": (lambda n: n is None or _whole(n, 1), "a whole number from 1, or None"),
    "min_samples_split": (lambda n: _whole(n, 2) or _fraction(n), "a whole number from 2, or a fraction"),
    "min_samples_leaf": (lambda n: _whole(n, 1) or _fraction(n), "a whole number from 1, or a fraction"),
    "min_weight_fraction_leaf": (lambda x: _number(x, 0.5), "from 0 to 0.5"),
    "max_features": (
        lambda n: n in (None, "sqrt", "log2") or _whole(n, 1) or _fraction(n),
        "sqrt, log2, a whole number from 1, a fraction, or None for all",
    ),
    "max_leaf_nodes": (lambda n: n is None or _whole(n, 2), "a whole number from 2, or None"),
    "min_impurity_decrease": (_number, "at least 0"),
    "bootstrap": (lambda flag: flag in (True, False), "True or False"),
    "max_samples": (
        lambda n: n is None or _whole(n, 1) or (_fraction(n, math.inf) and math.isfinite(n)),
        "a whole number from 1, a fraction, or None",
    ),
    "ccp_alpha": (_number, "at least 0"),
}


@dataclass(frozen=True)
class ForestSettings:
    """The criterion sets the kind: squared_error for amounts, any other for events."""

    n_estimators: int = 100
    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: str | int | float | None = "sqrt"
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    max_samples: int | float | None = None
    ccp_alpha: float = 0.0

    def __post_init__(self) -> None:
        for name, (valid, remedy) in _VALID.items():
            if not valid(value := getattr(self, name)):
                raise InputError(f"The forest's {name!r} parameter is {value!r}; it must be {remedy}.")
        if self.max_samples is not None and not self.bootstrap:
            raise InputError(
                f"max_samples = {self.max_samples} needs bootstrap; leave it out or turn that on."
            )

    @property
    def for_events(self) -> bool:
        return CRITERIA[self.criterion] > 0

    def features_drawn(self, n_features: int) -> int:
        chosen = self.max_features
        if chosen is None:
            return n_features
        if isinstance(chosen, str):
            return max(1, int(math.sqrt(n_features) if chosen == "sqrt" else math.log2(n_features)))
        return min(n_features, max(1, int(chosen if isinstance(chosen, Integral) else chosen * n_features)))

    def rows_drawn(self, n_rows: int, total_weight: float) -> int:
        """The size of a bootstrap sample, or zero without one."""
        chosen = self.max_samples
        if chosen is None:
            return n_rows if self.bootstrap else 0
        return max(1, int(chosen if isinstance(chosen, Integral) else chosen * total_weight))

    def least_rows(self, n_rows: int) -> tuple[int, int]:
        """The fewest distinct rows in a node that is split, and in a leaf."""
        split, leaf = (
            min(n_rows + 1, int(size) if isinstance(size, Integral) else math.ceil(size * n_rows))
            for size in (self.min_samples_split, self.min_samples_leaf)
        )
        return max(split, 2 * leaf), leaf
