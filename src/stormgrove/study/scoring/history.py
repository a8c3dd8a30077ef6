"""How the final model's features and settings were chosen."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...report import Picture, Section, Table
from ...report.figures.charts import Series, line_chart, rank_bars, trial_chart
from ...report.numbers import format_number
from ...verification import ALL_SCORES
from .context import Part

_MOST_RANKS = 60


def _pictures(history: Mapping[str, Any]) -> list[Part]:
    pictures: list[Part] = []
    if selection := history.get("selection"):
        label, curve = ALL_SCORES[selection["score"].lower()].label, selection["curve"]
        counts = np.array([point["count"] for point in curve], dtype=float)
        draw = partial(
            line_chart,
            counts,
            {label: Series.of(curve)},
            across="Features",
            up=label,
            chosen=selection["kept"],
        )
        caption = f"{label} as features are eliminated. {selection['kept']} were kept (dashed line)."
        pictures.append(Picture("elimination", draw, caption))
    if trials := history.get("tuning", {}).get("trials"):
        score = ALL_SCORES[history["tuning"]["score"].lower()]
        values = np.array([trial["value"] for trial in trials], dtype=float)
        best = score.direction * np.fmax.accumulate(score.direction * values)
        pictures.append(
            Picture(
                "tuning",
                partial(trial_chart, values, best, up=score.label),
                f"{score.label} of each of {len(trials)} tuning trials.",
            )
        )
    if selection:
        ranks = dict(sorted(selection["ranks"].items(), key=lambda pair: pair[1])[:_MOST_RANKS])
        caption = f"The {len(ranks)} leading candidates. Rank 1 was kept; higher ranks were dropped sooner."
        pictures.append(
            Picture(
                "feature-ranks", partial(rank_bars, list(ranks), list(ranks.values()), across="Rank"), caption
            )
        )
    return pictures


def _reason(dropped: Mapping[str, Any]) -> str:
    if "like" in dropped:
        return f"Correlation of {format_number(dropped['correlation'])} with {dropped['like']}"
    return f"Share of permutation importance {format_number(dropped['importance'])}"


def history_section(history: Mapping[str, Any]) -> Section:
    parts = _pictures(history)
    if best := history.get("tuning", {}).get("best"):
        parts.append(Table(["Setting", "Value"], list(best.items()), "The settings chosen"))
    if dropped := history.get("screening", {}).get("dropped"):
        rows = [[each["feature"], _reason(each)] for each in dropped]
        parts.append(Table(["Feature", "Reason"], rows, "Features dropped by screening"))
    opening = (
        "These scores come from folds within the training rows. They chose the model, so they flatter it."
    )
    return Section("Selection and tuning", [opening, *parts] if parts else [])
