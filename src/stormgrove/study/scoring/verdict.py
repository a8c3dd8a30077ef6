"""The plain answer at the top of a report: does the model beat its baselines, by how much, how surely?"""

from collections.abc import Mapping
from typing import Any

from ...report.numbers import format_estimate
from .context import CLIMATOLOGIES, HeldOut, shown

Entry = Mapping[str, Any]


def outcome(gain: Entry) -> str:
    """Better or worse only where the whole interval of the paired gain says so."""
    if gain["low"] is None:
        return "no interval"
    return "better" if gain["low"] > 0 else "worse" if gain["high"] < 0 else "not clear"


def _name(name: str) -> str:
    return shown(name).lower() if name in CLIMATOLOGIES else name


def _percent(share: float) -> str:
    digits = 0 if abs(share) >= 1 else 1 if abs(share) >= 0.01 else 2
    return f"{100 * share:,.{digits}f} %".replace("-", "−")


def _with_interval(entry: Entry) -> str:
    value, interval = format_estimate(entry["value"], entry["low"], entry["high"])
    return f"{value} ({interval})" if interval else value


def _against(held: HeldOut, name: str) -> str:
    result = held.result(name)
    gain, score = result["improvement"], held.label(held.headline, unit=False)
    if not result["n"]:
        return f"It cannot be compared with {_name(name)}, which has no forecast for these cases."
    if gain["value"] is None:
        return f"It does not beat {_name(name)}, which makes no error on these cases."
    sign = 1 if gain["value"] >= 0 else -1
    change = f"its {score} is {_percent(abs(gain['value']))} {'lower' if sign > 0 else 'higher'}"
    if gain["low"] is not None:
        low, high = sorted((sign * gain["low"], sign * gain["high"]))
        change += f" ({100 * held.settings.confidence:g} % interval {_percent(low)} to {_percent(high)})"
    if result["n"] < held.scores["n"]:
        change += f" on the {result['n']:,} cases that they share"
    return {
        "better": f"It beats {_name(name)}: {change}.",
        "worse": f"It is worse than {_name(name)}: {change}.",
        "not clear": f"It cannot be told apart from {_name(name)}: {change}.",
        "no interval": f"Against {_name(name)} {change}, but that may be chance.",
    }[outcome(gain)]


def _opening(held: HeldOut) -> str:
    outcomes = [outcome(held.result(name)["improvement"]) for name in held.baselines]
    skill = held.scores["scores"]["bss" if held.kind == "event" else "r2"]
    if skill["value"] is None:
        return "The model cannot be judged: every held-out case has the same outcome."
    count, wins = len(outcomes), outcomes.count("better")
    if set(outcomes or [outcome(skill)]) == {"no interval"}:
        return "There are too few independent cases to tell whether the model has skill."
    if not outcomes:
        verb = {"better": "beats", "worse": "is worse than"}.get(outcome(skill), "does not clearly beat")
        return f"The model {verb} a constant forecast. No other baseline was given."
    every = {1: "its baseline", 2: "both baselines"}.get(count, f"all {count} baselines")
    if wins == count:
        return f"The model beats {every}."
    if losses := outcomes.count("worse"):
        return f"The model is worse than {every if losses == count else f'{losses} of {count} baselines'}."
    if wins:
        return f"The model clearly beats only {wins} of {count} baselines."
    return f"The model does not clearly beat {every if count == 1 else 'any baseline'}."


def _standing(held: HeldOut) -> str:
    scores, cases = held.scores["scores"], f"On {held.scores['n']:,} held-out cases"
    if held.kind == "event":
        return (
            f"{cases}, {held.scores['events']:,} of them events, its Brier skill is "
            f"{_with_interval(scores['bss'])} and its ROC area {_with_interval(scores['auc'])}."
        )
    unit = f" in {unit}" if (unit := held.units.get("observed")) else ""
    rmse, bias = (_with_interval(scores[name]) for name in ("rmse", "bias"))
    return f"{cases} its RMSE{unit} is {rmse} and its bias {bias}."


def _cautions(held: HeldOut) -> list[str]:
    lines, scores = [], held.scores["scores"]
    if held.kind == "event":
        bias = held.contest.against([]).assess(["bias"])["scores"]["bias"]
        rate = scores["base_rate"]["value"]
        if outcome(bias) in ("better", "worse") and abs(bias["value"]) > 0.1 * min(rate, 1 - rate):
            lines.append(
                f"Its probabilities run too {'high' if bias['value'] > 0 else 'low'}: they average "
                f"{_percent(rate + bias['value'])}, and the event happened in {_percent(rate)} of cases."
            )
    elif "coverage" in scores:
        overall, top = (_percent(scores[name]["value"]) for name in ("coverage", "coverage_top"))
        lines.append(
            f"Its 5–95 % range, which should hold 90 % of outcomes, holds {overall} overall and {top} "
            "where the forecast is in its top 5 %."
        )
    gains = {name: held.result(name)["improvement"] for name in held.variants}
    if ahead := [name for name, gain in gains.items() if outcome(gain) == "worse"]:
        best = min(ahead, key=lambda name: gains[name]["value"])
        others = (
            f", as do {len(ahead) - 1} more" if len(ahead) > 2 else ", as does one more" * (len(ahead) - 1)
        )
        lines.append(f"The variant {best} scores clearly better than the model{others}.")
    return lines


def verdict(held: HeldOut) -> list[str]:
    """Sentences, the first of which can stand alone. The strongest baseline comes first."""
    baselines = dict.fromkeys([*held.strongest_baselines, *held.baselines])
    return [_opening(held), _standing(held), *(_against(held, name) for name in baselines), *_cautions(held)]
