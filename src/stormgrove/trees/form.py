"""The one flat form of all trees, whoever trained them."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError

LEAF = -1
NODE_TYPES: dict[str, type] = {
    "feature": np.int32,
    "threshold": np.float32,
    "missing_left": np.bool_,
    "left": np.int32,
    "value": np.float64,
    "cover": np.float32,
    "gain": np.float32,
}
"""The arrays of `Trees` that have an entry for each node."""


@dataclass(frozen=True, eq=False)
class Trees:
    """An ensemble whose raw output is `base` plus the sum of one leaf's value from each tree.

    Nodes of all trees lie end to end, and children always come after their parent, so a walk must end.
    A float32 input goes left if it is at most the threshold, or if it is NaN and `missing_left` is set.
    The arrays must not change once the trees have been used.
    """

    starts: np.ndarray
    """int32, trees + 1: tree t has its root at starts[t] and ends before starts[t + 1]."""
    feature: np.ndarray
    """int32; LEAF at a leaf."""
    threshold: np.ndarray
    """float32."""
    missing_left: np.ndarray
    """bool."""
    left: np.ndarray
    """int32 position of the left child among all nodes; the right child follows it."""
    value: np.ndarray
    """float64 at every node: the cover-weighted mean of the leaves below. A forest's are divided by
    its number of trees."""
    cover: np.ndarray
    """float32 training weight that reached the node."""
    gain: np.ndarray
    """float32 fall in weighted impurity or loss at a split."""
    n_features: int
    base: float = 0.0

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    def gains(self) -> np.ndarray:
        """Each feature's total gain."""
        split = self.feature != LEAF
        return np.bincount(self.feature[split], self.gain[split], self.n_features)

    def part(self, first: int, stop: int) -> "Trees":
        """Some of the trees, with their values and the base unchanged."""
        nodes = slice(self.starts[first], self.starts[stop])
        arrays = {name: getattr(self, name)[nodes] for name in NODE_TYPES}
        arrays["left"] = np.where(arrays["feature"] == LEAF, LEAF, arrays["left"] - nodes.start)
        return replace(self, starts=self.starts[first : stop + 1] - nodes.start, **arrays)

    def check(self) -> None:
        """Refuse arrays that are not trees. Kernels trust them, so call this on any from outside."""
        if fault := self._fault_in_shape() or self._fault_in_nodes():
            raise InputError(f"The model's trees are damaged: {fault}. Train or copy the model again.")

    def _fault_in_shape(self) -> str | None:
        for name, kind in {"starts": np.int32, **NODE_TYPES}.items():
            array = getattr(self, name)
            if not (isinstance(array, np.ndarray) and array.dtype == kind and array.ndim == 1):
                return f"`{name}` is not a flat array of {kind.__name__}"
            if name != "starts" and len(array) != len(self.feature):
                return f"`{name}` and `feature` differ in length"
        starts = self.starts.astype(np.int64)
        if not len(starts) or starts[0] or starts[-1] != len(self.feature) or (np.diff(starts) < 1).any():
            return "`starts` does not divide the nodes into trees"
        if not isinstance(self.n_features, int | np.integer) or self.n_features < 1:
            return f"the number of features is {self.n_features!r}"
        if not isinstance(self.base, int | float | np.floating) or not np.isfinite(float(self.base)):
            return f"the base is {self.base!r}"
        return None

    def _fault_in_nodes(self) -> str | None:
        if ((self.feature < LEAF) | (self.feature >= self.n_features)).any():
            return f"a split is on a feature outside the {self.n_features} that it has"
        branches = np.flatnonzero(self.feature != LEAF)
        left, ends = self.left[branches], np.repeat(self.starts[1:], np.diff(self.starts))[branches]
        if ((left <= branches) | (left >= ends - 1)).any():
            return "a child lies before its parent or outside its tree"
        reached = np.zeros(len(self.feature), bool)
        reached[self.starts[:-1]] = reached[left] = reached[left + 1] = True
        if not reached.all() or len(reached) != self.n_trees + 2 * len(branches):
            return "a node has no parent, or two"
        if np.isnan(self.threshold[branches]).any():
            return "a threshold is missing"
        if not all(np.isfinite(array).all() for array in (self.value, self.cover)) or (self.cover < 0).any():
            return "a value or a cover is not finite, or a cover is negative"
        return None


def join_trees(parts: list[Trees]) -> Trees:
    """The sum of ensembles. The list is emptied as it is copied, so that memory is not held twice."""
    arrays: dict[str, np.ndarray] = {
        name: np.empty(sum(len(part.left) for part in parts), kind) for name, kind in NODE_TYPES.items()
    }
    if len(arrays["left"]) > np.iinfo(np.int32).max:
        raise InputError("The trees have over 2,147 million nodes; grow fewer, or with larger leaves.")
    n_features, base, starts, end = parts[0].n_features, sum(part.base for part in parts), [0], 0
    while parts:
        part = parts.pop(0)
        nodes = slice(end, end + len(part.left))
        for name, array in arrays.items():
            array[nodes] = getattr(part, name)
        arrays["left"][nodes] += (part.feature != LEAF) * np.int32(end)
        starts += (part.starts[1:] + end).tolist()
        end = nodes.stop
    return Trees(np.array(starts, np.int32), **arrays, n_features=n_features, base=base)
