"""Tables of scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...report import Estimate, Section, Table
from ...report.numbers import format_number
from ...verification.contest import MAIN, given_climatology
from .context import HeldOut, shown
from .verdict import outcome

_MODEL_IS = {
    "better": "better",
    "worse": "worse",
    "not clear": "not clearly different",
    "no interval": "untested",
}
_UNEQUAL = (
    "Scores of different cases cannot be compared, so a forecast with gaps is left out of the charts of "
    "scores. Judge it by the model's reduction, which is on the cases that the two share."
)
_CLIMATOLOGY_NOTE = (
    "A climatology is fitted without the cases that it forecasts, so it leans slightly away from them. "
    "That is why it can score a little worse than chance."
)


def cell(scores: Mapping[str, Any] | None, name: str, factor: float = 1) -> Estimate | None:
    if not scores or name not in scores:
        return None
    return Estimate(
        *(None if (each := scores[name][end]) is None else each * factor for end in ("value", "low", "high"))
    )


def rival_table(held: HeldOut, names: Sequence[str], results: Mapping[str, Any] | None = None) -> Table:
    """The model and some rivals, each with its leading scores and the model's paired gain on it."""
    rows = []
    for name in (MAIN, *names):
        result = results[name] if results else held.result(name)
        judged = "" if name == MAIN else _MODEL_IS[outcome(result["improvement"])]
        scores = [cell(result["scores"], score) for score in held.leading_scores]
        rows.append([shown(name), *scores, cell(result, "improvement", 100), judged, result["n"]])
    gain = f"Model's reduction in {held.label(held.headline, unit=False)} (%)"
    header = ["Forecast", *map(held.label, held.leading_scores), gain, "The model is", "Cases"]
    keep = [at for at in range(len(header)) if names or header[at] not in (gain, "The model is")]
    caption = _UNEQUAL if len({row[-1] for row in rows}) > 1 else ""
    return Table([header[at] for at in keep], [[row[at] for at in keep] for row in rows], caption)


def group_table(
    held: HeldOut,
    name: str,
    results: Mapping[str, Any],
    scores: Sequence[str],
    caption: str,
    *,
    folded: bool = True,
) -> Table:
    rows = [
        [label, each["n"], *(cell(each["scores"], score) for score in scores)]
        for label, each in results.items()
    ]
    return Table([name[:1].upper() + name[1:], "Cases", *map(held.label, scores)], rows, caption, folded)


def _definitions(held: HeldOut) -> str:
    options = held.scores.get("options", {})
    if held.kind == "amount":
        tail = f" Threshold-weighted CRPS counts values above {format_number(options.get('tail_from'))}."
        crps = " The CRPS of a forecast without quantiles is its MAE." + tail if options else ""
        return "Bias is forecast minus observed; centred RMSE is what remains without it." + crps
    sources = [
        f" {name.capitalize()} skill is against "
        + (
            f"the {name} climatology of the training rows."
            if given_climatology(held.table, name)
            else f"the {name} frequencies in these cases."
        )
        for name in held.contest.main.references
    ]
    return (
        f"Brier skill is 1 for a perfect forecast and 0 for always issuing these cases' base rate."
        f"{''.join(sources)} "
        f"Detection, false alarms, frequency bias and critical success count "
        f"{100 * options['warn_at']:g} % and above as a warning. Value is to a user whose cost is "
        f"{format_number(options['cost_loss'])} of the loss."
    )


def score_section(held: HeldOut) -> Section:
    names = [MAIN, *held.baselines]
    rows = [
        [held.label(score), *(cell(held.result(name)["scores"], score) for name in names)]
        for score in held.scores["scores"]
    ]
    counts = ["Cases", *(held.result(name)["n"] for name in names)]
    return Section(
        "Scores",
        [
            f"Each case was held out from the model that forecast it. {held.scores['intervals']['note']}",
            rival_table(held, held.baselines),
            Table(["Score", *map(shown, names)], [counts, *rows], f"All {len(rows)} scores", folded=True),
            _definitions(held),
            *([_CLIMATOLOGY_NOTE] if len(held.informed_baselines) < len(held.baselines) else []),
        ],
    )
