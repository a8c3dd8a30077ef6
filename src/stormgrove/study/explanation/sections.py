"""The report's sections on explanation, from the summaries of the folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...explanation.importance import ranking_score
from ...explanation.sums import ALL, EVENT, NO_EVENT, mean_parts
from ...explanation.tags import TAGS
from ...recipe.explanation import Explanation
from ...report import Picture, Section, Table
from ...report.figures import explanation_parts as parts_figures
from ...report.figures import explanation_rankings as ranking_figures
from ...tables import write_table
from ...tables.sample_table import offset_label
from ...tasks import some_of
from .stored import FoldExplanation
from .summary import MULTIPASS, NAMED_GROUPS, SINGLE_PASS

MOST_DOTS = 3000
PANELS = 12
METHOD_WORDS = {
    "path": "Path contributions follow a row down each tree and credit every change in the forecast to the "
    "feature that was split on. They are not Shapley values: they favour deep splits.",
    "shap": "The contributions are exact path-dependent Shapley values (TreeSHAP).",
}
SHARING_WORDS = (
    "The model passes its sum through a link or a calibrator. The parts that raise a forecast, and those "
    "that lower it, each get their joint effect on that curve, averaged over going first and going second, "
    "and share it in proportion to their sizes. No part changes sign."
)


@dataclass(frozen=True)
class _Folds:
    folds: Sequence[FoldExplanation]
    settings: Explanation
    out: Path | None

    def table(self, name: str) -> pd.DataFrame:
        found = [fold.tables[name].assign(fold=fold.name) for fold in self.folds if name in fold.tables]
        return pd.concat(found, ignore_index=True) if found else pd.DataFrame()

    def fact(self, name: str) -> Any:
        return self.folds[0].facts[name]

    def total(self, name: str) -> int:
        return sum(fold.facts[name] for fold in self.folds)

    def about(self, name: str, feature: str) -> Any:
        return next((fold.facts[name][feature] for fold in self.folds if feature in fold.facts[name]), None)

    def axis(self, feature: str) -> str:
        return f"{feature} ({unit})" if (unit := self.about("units", feature)) else feature

    @property
    def scale(self) -> str:
        """The unit of a contribution, in brackets."""
        unit = "probability" if self.fact("kind") == "event" else self.fact("unit")
        return f" ({unit})" if unit else ""

    def write(self, name: str, table: pd.DataFrame) -> None:
        if self.out is not None:
            write_table(table, self.out / f"{name}.csv")


def explanation_sections(
    folds: Sequence[FoldExplanation], settings: Explanation, *, out: Path | None = None
) -> list[Section]:
    """With `out`, the numbers behind the figures are written there too, as CSV files."""
    merged = _Folds([fold for fold in folds if fold.tables], settings, out)
    if not merged.folds:
        return []
    sums = merged.table("sums")
    means = {
        str(view): mean_parts(each for _, each in rows.groupby("fold"))
        for view, rows in sums.groupby("view", sort=False)
    }
    merged.write("mean_contributions", pd.concat(means, names=["by"]).reset_index(level="by"))
    leading = _of_all_rows(means["feature"]).index.tolist()
    sections = {
        "What drives the forecasts": [
            *_contributions(merged, means),
            *_scatters(merged, leading),
            *_pairs(merged),
        ],
        "Which features matter": [*_permutations(merged), *_gain(merged)],
        "How the forecast responds": list(_effects(merged, leading)),
        "One forecast, explained": list(_waterfall(merged)),
    }
    return [Section(title, parts) for title, parts in sections.items() if parts]


def _of_all_rows(means: pd.DataFrame) -> pd.DataFrame:
    return means[means["rows"] == ALL].set_index("name")


def _contributions(merged: _Folds, means: dict[str, pd.DataFrame]) -> Iterator[Any]:
    explained, rows = merged.total("explained"), merged.total("rows")
    which = f"All {rows:,}" if explained == rows else f"A random {explained:,} of the {rows:,}"
    source = "rows are explained"
    if merged.fact("held_out"):
        source = f"held-out {source}, each by a model that did not see it"
    yield f"{which} {source}. A base and one part for each feature add up to the forecast as issued."
    straight = all(fold.facts["straight"] for fold in merged.folds)
    yield METHOD_WORDS[merged.settings.method] + ("" if straight else f" {SHARING_WORDS}")
    for tag in (tag for tag in TAGS if tag in means):
        if tag == "offset":
            yield _offsets(merged, means)
            continue
        subsets = {str(name): rows.set_index("name") for name, rows in means[tag].groupby("rows", sort=False)}
        overall = subsets[ALL].head(merged.settings.top)
        grouped = (subsets[ALL]["columns"] > 1).any()
        labels = [f"{name} ({count})" if grouped else str(name) for name, count in overall["columns"].items()]
        if EVENT in subsets and NO_EVENT in subsets:
            del subsets[ALL]
        panels = {
            f"{name[:1].upper()}{name[1:]} ({rows['count'].iloc[0]:,})": rows.loc[
                overall.index, ["positive", "negative"]
            ]
            for name, rows in subsets.items()
        }
        caption = f"Mean positive and negative contributions by {tag}, and their net (dots), largest first."
        if grouped:
            caption += (
                " A row's parts are added before the sign is taken. Brackets count the features in each."
            )
        draw = partial(parts_figures.signed_bars, labels, panels, label=f"Mean contribution{merged.scale}")
        yield Picture(f"contributions-by-{tag}", draw, caption)


def _offsets(merged: _Folds, means: dict[str, pd.DataFrame]) -> Picture:
    sizes = {view: _of_all_rows(rows)["size"] for view, rows in means.items() if "offset" in view}
    panels = {"All features": sizes["offset"]}
    if inside := [view for view in sizes if view.startswith("offset in ")]:
        group = max(inside, key=lambda view: sizes[view].sum()).removeprefix("offset in ")
        panels |= {
            f"Group: {group}": sizes[f"offset in {group}"],
            "Other groups": sizes[f"offset outside {group}"],
        }
    offsets = {tuple(each) for fold in merged.folds for each in fold.facts["offsets"]}
    squares = {
        title: {offset: float(size.get(offset_label(offset), 0)) for offset in offsets}
        for title, size in panels.items()
    }
    draw = partial(parts_figures.offset_squares, squares, label=f"Mean absolute contribution{merged.scale}")
    return Picture(
        "contributions-by-offset", draw, "Contributions by grid box. The row's own box is at the centre."
    )


def _shown(setting: int | list[str], leading: list[str], present: Sequence[str]) -> list[str]:
    return (
        list(present)
        if isinstance(setting, list)
        else [name for name in leading if name in present][:setting]
    )


def _thinned(dots: pd.DataFrame) -> pd.DataFrame:
    return dots.iloc[some_of(np.arange(len(dots)), MOST_DOTS)]


def _pages(name: str, panels: dict[Any, Any], draw: Any, caption: str, **options: Any) -> Iterator[Picture]:
    items = list(panels.items())
    for start in range(0, len(items), PANELS):
        yield Picture(name, partial(draw, dict(items[start : start + PANELS]), **options), caption)


def _scatters(merged: _Folds, leading: list[str]) -> Iterator[Picture]:
    if (dots := merged.table("dots")).empty:
        return
    unit = merged.fact("unit")
    options = {
        "label": f"Contribution{merged.scale}",
        "observed": f"Observed ({unit})" if unit else "Observed",
    }
    note = " Each dot is one row of a random sample" + (
        ", in which events make up at least a third where there are enough."
        if dots["event"].notna().any()
        else "."
    )
    found: dict[Any, Any] = dots.groupby(["kind", "name"], sort=False).indices
    names = _shown(merged.settings.scatter, leading, [name for kind, name in found if kind == "feature"])
    panels = {merged.axis(name): _thinned(dots.take(found["feature", name])) for name in names}
    caption = f"Contribution against the feature's value.{note}"
    yield from _pages("contribution-against-value", panels, parts_figures.value_scatters, caption, **options)
    panels = {
        f"Mean {merged.axis(name)}": _thinned(dots.take(rows))
        for (kind, name), rows in found.items()
        if kind == "sum"
    }
    caption = f"The summed contribution of a field's members, against their mean value.{note}"
    yield from _pages(
        "summed-contribution-against-mean", panels, parts_figures.value_scatters, caption, **options
    )


def _pairs(merged: _Folds) -> Iterator[Any]:
    if (pairs := merged.table("pairs")).empty:
        return
    sizes = (pairs.groupby("pair")["size"].sum() / merged.total("explained")).sort_values(ascending=False)
    merged.write("pairs", sizes.reset_index())
    dots = dict(iter(merged.table("pair_dots").groupby("pair")))
    shown = [_thinned(dots[pair]) for pair in sizes.index[: merged.settings.pairs] if pair in dots]
    panels = {
        (merged.axis(rows["first"].iloc[0]), merged.axis(rows["second"].iloc[0])): rows for rows in shown
    }
    caption = "The leading pairs: what the trees add at splits where just these two features have been used."
    yield from _pages(
        "pairs", panels, parts_figures.pair_scatters, caption, label=f"Joint contribution{merged.scale}"
    )
    header = ["Pair", f"Mean absolute joint contribution{merged.scale}"]
    yield Table(header, list(sizes.head(merged.settings.top).items()), "Pairs of features", folded=True)


def _permutations(merged: _Folds) -> Iterator[Any]:
    if (found := merged.table("permutation")).empty:
        if merged.settings.permutation.passes:
            yield "There is no permutation importance: it needs rows whose outcomes are known and differ."
        return
    merged.write("permutation_importance", found)
    settings, counts = merged.settings.permutation, found.drop_duplicates("fold")["count"]
    rows = f"{counts.sum():,} {settings.on.replace('_', '-')} rows"
    rows += f" in {len(counts)} folds" if len(counts) > 1 else ""
    if not merged.fact("held_out"):
        rows = f"{counts.sum():,} rows of the table (if the model has seen them, overfitting counts too)"
    elif len(counts) < len(merged.folds):
        rows += "; in the other folds the score is undefined"
    yield (
        f"Permutation importance is the skill lost when a feature is shuffled among rows, here {rows}. "
        "Features that carry the same information hide one another when shuffled singly."
    )
    for (under, method), ranking in found.groupby(["under", "method"], sort=False):
        score = ranking_score(under, merged.fact("kind"))
        unit = f" ({merged.fact('unit')})" if score.in_unit and merged.fact("unit") else ""
        if method == MULTIPASS:
            yield from _multipass(
                ranking, min(settings.passes, ranking["rank"].max()), under, score.label + unit
            )
            continue
        losses = ranking.set_index(["feature", "fold"]).filter(like="repeat_").unstack(fill_value=0.0)
        losses = losses.loc[losses.median(axis=1).sort_values(ascending=False).index[: merged.settings.top]]
        label = f"{score.label}{unit}: {'fall' if score.direction > 0 else 'rise'} on shuffling"
        together = "Each named group" if method == NAMED_GROUPS else f"The features of each {method}"
        caption = (
            "One feature shuffled at a time" if method == SINGLE_PASS else f"{together} shuffled together"
        )
        draw = partial(ranking_figures.importance_boxes, list(losses.index), losses.to_numpy(), label=label)
        yield Picture(f"importance-{method}-{under}", draw, f"{caption}.{_spread_words(losses.shape[1])}")


def _spread_words(count: int) -> str:
    return f" Boxes show the median, quartiles and range of {count} values." if count > 1 else ""


def _multipass(ranking: pd.DataFrame, passes: int, under: str, label: str) -> Iterator[Any]:
    ranks = (
        ranking.pivot(index="feature", columns="fold", values="rank")
        .fillna(passes + 1)
        .clip(upper=passes + 1)
    )
    ranks = ranks.loc[ranks.mean(axis=1).sort_values(kind="stable").index]
    ranks = ranks[ranks.min(axis=1) <= passes].head(passes + 4)
    chosen = ranking[ranking["rank"] <= passes]
    left = chosen.pivot(index="rank", columns="fold", values="score")
    scores = np.vstack([chosen.groupby("fold")["intact"].first()[left.columns], left])
    draw = partial(ranking_figures.multipass_ranks, list(ranks.index), ranks.to_numpy(), scores, label=label)
    caption = (
        "Multipass: each pass leaves its most damaging feature shuffled, which uncovers those that it hid."
    )
    yield Picture(
        f"importance-multipass-{under}",
        draw,
        caption + " Larger dots stand for more folds." * (ranks.shape[1] > 1),
    )
    orders = [
        [fold, *rows["feature"]] + [None] * (passes - len(rows))
        for fold, rows in chosen.groupby("fold", sort=False)
    ]
    header = ["Fold", *(f"Pass {at + 1}" for at in range(passes))]
    yield Table(header, orders, f"Multipass order by {label}", folded=True)


def _gain(merged: _Folds) -> Iterator[Picture]:
    if (gain := merged.table("gain")).empty or not gain["splits"].any():
        return
    merged.write("gain_importance", gain)
    shares = gain.pivot(index="feature", columns="fold", values="importance").fillna(0.0)
    shares = shares.loc[shares.median(axis=1).sort_values(ascending=False).index[: merged.settings.top]]
    draw = partial(
        ranking_figures.importance_boxes, list(shares.index), shares.to_numpy(), label="Share of gain"
    )
    caption = (
        "The fall in impurity or loss at each feature's splits in training. It favours many-valued ones."
    )
    yield Picture("importance-gain", draw, caption + _spread_words(shares.shape[1]))


def _effects(merged: _Folds, leading: list[str]) -> Iterator[Picture]:
    if (effects := merged.table("effects")).empty:
        return
    merged.write("effects", effects)
    panels = {
        merged.axis(name): (effects[effects["feature"] == name], merged.about("categories", name))
        for name in _shown(merged.settings.effects, leading, effects["feature"].unique().tolist())
    }
    caption = (
        "Partial dependence sets the feature to one value in every row. Accumulated local effects move each "
        "row only a little, and so keep to weather that occurs. Each curve is drawn about its own mean"
        + (", and there is one for each fold." if len(merged.folds) > 1 else ".")
    )
    yield from _pages(
        "effects", panels, ranking_figures.effect_curves, caption, label=f"Effect{merged.scale}"
    )


def _waterfall(merged: _Folds) -> Iterator[Picture]:
    found = max(merged.folds, key=lambda fold: fold.facts["example_weight"]).facts["example"]
    steps = [(part["name"], part["shown"], part["contribution"]) for part in found["parts"]]
    steps += [("All others", "", found["rest"])] if found["rest"] else []
    draw = partial(parts_figures.waterfall, found["base"], steps, label=f"Forecast{merged.scale}")
    yield Picture(
        "waterfall", draw, f"{found['label']}. The steps lead from the base to the forecast as issued."
    )
