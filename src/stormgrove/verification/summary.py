"""The scores of a contest, in the form of scores.json."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .cases import bin_index
from .contest import MAIN, Contest
from .groups import Groups, round_width

# Under each heading ("baselines", "variants"): the name to show, and the contest's entry.
Roster = Mapping[str, Mapping[str, str]]
_BAND_SCORES = ("bias", "mae", "rmse")


def arranged(result: dict[str, Any], roster: Roster) -> dict[str, Any]:
    """The result of `Contest.assess`, with its rivals under their headings."""
    rivals = result["rivals"]
    return {"n": result["n"], "scores": result["scores"]} | {
        heading: {name: rivals[entry] for name, entry in entries.items() if entry in rivals}
        for heading, entries in roster.items()
    }


def by_group(
    contest: Contest, groups: Groups, roster: Roster, scores: Sequence[str] | None = None
) -> dict[str, dict[str, Any]]:
    return {label: arranged(each, roster) for label, each in contest.assess_by(groups, scores).items()}


def _bands(contest: Contest, roster: Roster) -> dict[str, Any]:
    main = contest.main
    step = round_width(main.observed.std(), 8)
    usual = np.round(np.quantile(main.observed, [0.25, 0.5, 0.75, 0.9, 0.99]) / step) * step + 0.0
    inner = np.unique(contest.settings.bands or usual)
    labels = [f"{inner[at]:g} to {inner[at + 1]:g}" for at in range(len(inner) - 1)]
    labels = [f"below {inner[0]:g}", *labels, f"{inner[-1]:g} and above"]
    return {
        side: by_group(
            contest, Groups(side, labels, bin_index(values, (-1e300, *inner, 1e300))), roster, _BAND_SCORES
        )
        for side, values in (("observed", main.observed), (MAIN, main.forecast))
    }


def _notes(contest: Contest, missing: int) -> list[str]:
    notes = []
    if missing:
        total = len(contest) + missing
        notes.append(f"{missing:,} of {total:,} rows lack a forecast or an observation, and are left out.")
    if contest.kind == "event" and np.ptp(contest.main.observed) == 0:
        which = "every" if contest.main.observed[0] else "no"
        notes.append(f"The event happened in {which} case, so skill and ROC area are undefined.")
    return notes


def summarise(
    contest: Contest,
    roster: Roster,
    groups: Mapping[str, Groups],
    *,
    scores: Sequence[str] | None = None,
    missing: int = 0,
) -> dict[str, Any]:
    """Scores of all cases and of each group, with what a reader must know to interpret them."""
    main = contest.main
    result = {"n": len(contest), "kind": contest.kind, "missing": missing}
    result |= arranged(contest.assess(scores), roster)
    result["by"] = {name: by_group(contest, each, roster, scores) for name, each in groups.items()}
    if contest.kind == "event":
        result["events"] = int(main.observed.sum())
        result["options"] = {"warn_at": main.options.warn_at, "cost_loss": main.cost_loss}
    elif not scores:
        result["bands"] = _bands(contest, roster)
    if main.quantiles:
        edges, density = main.quantiles.pit(main.observed)
        result["pit"] = {"edges": edges.tolist(), "density": density.tolist()}
        result["options"] = {"tail_from": main.options.tail_from}
    return result | {"intervals": contest.intervals(), "notes": _notes(contest, missing)}
