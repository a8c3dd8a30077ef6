"""The small summary of one fold's explanations, from which the report is drawn."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...explanation import (
    Contributions,
    accumulated_local_effects,
    gain_importance,
    partial_dependence,
    reasons,
    stream_contributions,
)
from ...explanation.form import Explainable
from ...explanation.importance import DEFAULT_SCORE, Shuffler, ranking_score
from ...explanation.sums import ALL, outcome_subsets, signed_sums
from ...explanation.tags import groups_of, telling_tags
from ...explanation.words import group_values, unit_sign
from ...recipe.explanation import Explanation, Permutation
from ...tables.sample_table import Feature
from ...tasks import some_of
from ...trees.form import Trees
from .stored import FoldExplanation

FEWEST_EVENTS = 200
DOTS = 1500
"""The most rows of a fold that are kept for scatter plots."""
SPARE = 3
"""The leaders over all folds are not known yet, so each fold keeps this many times as many as are shown."""
CURVE_POINTS = 16
SINGLE_PASS, MULTIPASS, NAMED_GROUPS = "single-pass", "multipass", "named groups"
Groups = dict[str, list[int]]


@dataclass(frozen=True, eq=False)
class Rows:
    X: np.ndarray
    observed: np.ndarray
    """NaN where unknown."""
    event: np.ndarray
    """1, 0, or NaN where it is unknown or no event is defined."""
    subsets: Mapping[str, np.ndarray]

    def take(self, rows: np.ndarray) -> "Rows":
        if len(rows) == len(self.X):
            return self
        subsets = {name: mask[rows] for name, mask in self.subsets.items()}
        return Rows(self.X[rows], self.observed[rows], self.event[rows], subsets)

    def drawn(self, limit: int | str, seed: int, fewest_events: int = FEWEST_EVENTS) -> "Rows":
        """A simple random sample, so that means and scores stay unbiased; larger if events are rare."""
        count = len(self.X)
        if events := int((self.event == 1).sum()):
            limit = limit if isinstance(limit, str) else max(limit, fewest_events * count // events)
        return self.take(some_of(np.arange(count), limit, seed))


def summarise(
    model: Explainable,
    rows: Rows,
    settings: Explanation,
    *,
    name: str,
    facts: dict[str, Any],
    seed: int,
    shuffled: Rows | None = None,
    keep: Callable[[slice, Contributions], None] | None = None,
) -> FoldExplanation:
    """`shuffled` are other rows for permutation importance; `keep` is handed each chunk of contributions."""
    chosen = rows.drawn(settings.rows, seed)
    dots = _dots(chosen, seed)
    sums, dot_parts = _sum_contributions(model, chosen, dots, settings, keep)
    own = sums[(sums["view"] == "feature") & (sums["rows"] == ALL)]
    ranked = own["name"].to_numpy()[np.argsort((own["negative"] - own["positive"]).to_numpy(), kind="stable")]
    numeric = {feature.name for feature in model.features if not feature.categories}
    leading = [each for each in ranked if each in numeric]
    few = rows.drawn(settings.effect_rows, seed, fewest_events=0).X
    all_trees = all(isinstance(term.component.predictor, Trees) for term in model.terms)
    tables = {
        "sums": [sums],
        "dots": _scatter_dots(model, chosen.take(dots), dot_parts, leading, settings),
        "effects": _effects(model, few, _wanted(settings.effects, leading)),
        "permutation": _permutations(model, shuffled or rows, settings.permutation, seed),
        "gain": [gain_importance(model)] if settings.gain and all_trees else [],
    }
    if settings.pairs:
        tables["pairs"], tables["pair_dots"] = _pairs(model, chosen, dots, settings.pairs)
    labels = {each.field or each.name: each for each in model.features} | {
        each.name: each for each in model.features
    }
    facts = facts | {
        "kind": model.kind,
        "rows": len(rows.X),
        "explained": len(chosen.X),
        "units": {label: unit_sign(feature.unit) for label, feature in labels.items()},
        "categories": {each.name: list(each.categories) for each in model.features if each.categories},
        "offsets": sorted({tuple(each.offset or (0, 0)) for each in model.features}),
        "straight": not (model.calibrator or any(term.curve for term in model.terms)),
    }
    found = {key: list(parts) for key, parts in tables.items()}
    joined = {key: pd.concat(parts, ignore_index=True) for key, parts in found.items() if parts}
    return FoldExplanation(name, json.loads(json.dumps(facts)), joined)


def example(model: Explainable, row: np.ndarray, method: str, label: str) -> dict[str, Any]:
    """One row's reasons as JSON values. Members and offsets of a field are told as one."""
    spread = any(each.member or any(each.offset or ()) for each in model.features)
    (found,) = reasons(model, row[None], by="field" if spread else "feature", method=method)
    return {"label": label} | asdict(found)


def _wanted(setting: int | list[str], leading: list[str]) -> list[str]:
    return setting if isinstance(setting, list) else leading[: SPARE * setting]


def _dots(rows: Rows, seed: int) -> np.ndarray:
    """Rows to draw. Up to a third are events, so that rare ones can be seen."""
    events, others = np.flatnonzero(rows.event == 1), np.flatnonzero(rows.event != 1)
    events = some_of(events, max(DOTS // 3, DOTS * len(events) // len(rows.X)), seed)
    return np.sort(np.append(events, some_of(others, DOTS - len(events), seed)))


def _views(features: Sequence[Feature], settings: Explanation) -> dict[str, Groups]:
    """The ways in which contributions are summed. Offsets are also summed within and outside each group."""
    tags = telling_tags(features) if settings.by is None else settings.by
    views = {tag: groups_of(features, tag) for tag in ("feature", *tags)}
    if "offset" in views and len(groups := groups_of(features, "group")) > 1:
        for group, members in groups.items():
            for prefix, inside in (("in", True), ("outside", False)):
                views[f"offset {prefix} {group}"] = {
                    offset: [at for at in columns if (at in members) == inside]
                    for offset, columns in views["offset"].items()
                }
    return views


def _sum_contributions(
    model: Explainable, rows: Rows, dots: np.ndarray, settings: Explanation, keep: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    views = _views(model.features, settings)
    # One grouping for all views, so that each chunk is summed once.
    keys = [(view, name) for view, groups in views.items() for name in groups]
    groups = {str(at): views[view][name] for at, (view, name) in enumerate(keys)}
    subsets = outcome_subsets(rows.event) | dict(rows.subsets)
    sums, dot_parts, added = None, [], ["count", "positive", "negative"]
    for part, chunk in stream_contributions(model, rows.X, settings.method):
        more = signed_sums(chunk.values, groups, {name: mask[part] for name, mask in subsets.items()})
        if sums is not None:
            more[added] += sums[added]
        sums = more
        dot_parts.append(chunk.values[_within(dots, part)])
        if keep:
            keep(part, chunk)
    assert sums is not None
    view, name = zip(*(keys[int(at)] for at in sums["name"]), strict=True)
    return sums.assign(view=view, name=name), np.concatenate(dot_parts)


def _within(rows: np.ndarray, part: slice) -> np.ndarray:
    return rows[(rows >= part.start) & (rows < part.stop)] - part.start


def _scatter_dots(
    model: Explainable, rows: Rows, parts: np.ndarray, leading: list[str], settings: Explanation
) -> Iterator[pd.DataFrame]:
    features, fields = groups_of(model.features, "feature"), groups_of(model.features, "field")
    wanted: list[tuple[str, str, list[int]]] = []
    for name in _wanted(settings.scatter, leading):
        # A field stands for each of its members at the row's own place.
        columns = features.get(name) or [
            at for at in fields.get(name, []) if not any(model.features[at].offset or ())
        ]
        wanted += [("feature", model.features[at].name, [at]) for at in columns]
    wanted += [("sum", name, fields[name]) for name in settings.member_sums if name in fields]
    found = [
        (kind, name, values, parts[:, columns].sum(axis=1))
        for kind, name, columns in wanted
        if (values := group_values(rows.X, model.features, columns)) is not None
    ]
    if found:
        kinds, names, values, sizes = zip(*found, strict=True)
        panel, row = np.divmod(np.arange(len(found) * len(rows.X)), len(rows.X))
        dots = {"value": np.concatenate(values), "contribution": np.concatenate(sizes)}
        labels = pd.DataFrame({"kind": kinds, "name": names}).take(panel)
        yield labels.assign(**dots, observed=rows.observed[row], event=rows.event[row])


def _effects(model: Explainable, X: np.ndarray, names: list[str]) -> Iterator[pd.DataFrame]:
    present = {feature.name for feature in model.features}
    names = [name for name in names if name in present]
    for method, curves in (
        ("partial", partial_dependence),
        ("local", accumulated_local_effects),
    ):
        if len(found := curves(model, X, names, points=CURVE_POINTS)):
            yield found.assign(method=method)


def _permutations(model: Explainable, rows: Rows, settings: Permutation, seed: int) -> Iterator[pd.DataFrame]:
    rows = rows.take(np.flatnonzero(~np.isnan(rows.observed)))
    if not settings.passes or len(rows.X) < 2:
        return
    rows = rows.drawn(settings.rows, seed)
    names = settings.scores or [DEFAULT_SCORE[model.kind]]
    scores = [ranking_score(name, model.kind) for name in names]
    present = {feature.name for feature in model.features}
    named = {
        name: kept
        for name, members in settings.groups.items()
        if (kept := [m for m in members if m in present])
    }
    # A field that is spread over members, boxes or derived columns looks weak in each of them alone.
    by_field = [tag for tag in telling_tags(model.features) if tag == "field"]
    tags = by_field if settings.by is None else settings.by
    groupings: dict[str, Any] = {
        SINGLE_PASS: "feature",
        **{tag: tag for tag in tags},
        NAMED_GROUPS: named,
    }
    for method, grouping in groupings.items():
        if not grouping:
            continue
        groups = groups_of(model.features, grouping)
        shuffler = Shuffler(model, rows.X, rows.observed, groups, scores, repeats=settings.repeats, seed=seed)
        runs = {method: 1} | (
            {MULTIPASS: settings.passes} if method == SINGLE_PASS and settings.passes > 1 else {}
        )
        for which in np.flatnonzero(np.isfinite(shuffler.intact)).tolist():
            for run, passes in runs.items():
                about = {
                    "method": run,
                    "under": names[which],
                    "intact": shuffler.intact[which],
                    "count": len(rows.X),
                }
                yield shuffler.ranking(passes, which).assign(**about)


def _pairs(model: Explainable, rows: Rows, dots: np.ndarray, count: int) -> tuple[list[pd.DataFrame], ...]:
    """The summed size of every pair's joint contribution, and dots for the leading pairs."""
    sizes: Any = 0.0
    dot_parts = []
    for part, chunk in stream_contributions(model, rows.X, "joint"):
        sizes = sizes + np.abs(chunk.values).sum(axis=0)
        dot_parts.append(chunk.values[_within(dots, part)])
    pairs = [at for at in np.argsort(-sizes, kind="stable") if len(chunk.members[at]) == 2]
    if not pairs:
        return [], []
    parts, scattered = np.concatenate(dot_parts), []
    for at in pairs[: max(30, SPARE * count)]:
        first, second = chunk.members[at]
        about = {
            "pair": chunk.names[at],
            "first": model.features[first].name,
            "second": model.features[second].name,
        }
        values = {"x": rows.X[dots, first], "y": rows.X[dots, second], "contribution": parts[:, at]}
        scattered.append(pd.DataFrame(about | values))
    return [pd.DataFrame({"pair": [chunk.names[at] for at in pairs], "size": sizes[pairs]})], scattered
