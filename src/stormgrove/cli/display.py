"""Results as short tables on the terminal."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..report.numbers import format_estimate, format_number

if TYPE_CHECKING:
    from ..study.running import Run

HEADLINE = {"event": ("brier", "bss", "auc"), "amount": ("rmse", "mae", "bias")}
MOST_VARIANTS = 12
_WIDEST_COLUMN = 60
_LISTINGS = {
    "fields": ("fields", ("name", "units", "level", "valid_time", "member", "value")),
    "observations": ("kinds", ("name", "units", "rows", "sites", "unknown", "min", "max")),
    "table": ("columns", ("name", "type", "missing", "min", "mean", "max", "distinct", "problem")),
    "model": ("features", ("name", "unit", "low", "high")),
}


def _plain(value: Any) -> str:
    """Text from a user's file, without the codes that would steer a terminal."""
    if isinstance(value, Mapping):
        if "value" in value:
            middle, interval = format_estimate(value["value"], value.get("low"), value.get("high"))
            return f"{middle} ({interval})" if interval else middle
        return "; ".join(
            f"{_plain(key)}: {_plain(each)}" for key, each in value.items() if each not in ([], {})
        )
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value[:12])) + f" and {len(value) - 12} more" * (len(value) > 12)
    text = f"{value:.6g}" if isinstance(value, float) else format_number(value)
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [[*map(_plain, row)] for row in [header] * any(header) + list(rows)]
    # One long cell must not push its neighbours' columns off the screen.
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def show_sentences(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        print(_plain(sentence))


def show_facts(facts: Mapping[str, Any]) -> None:
    shown = {name: fact for name, fact in facts.items() if fact not in (None, [], {}, "")}
    show_table(("", ""), [(name.replace("_", " ").capitalize(), fact) for name, fact in shown.items()])


def show_headline(title: str, kind: str, results: Mapping[str, Any]) -> None:
    from ..verification import ALL_SCORES

    scores = HEADLINE[kind]
    show_table(
        (title, "Rows", *(ALL_SCORES[name].label for name in scores)),
        [(name, each["n"], *map(each["scores"].get, scores)) for name, each in results.items()],
    )


def show_run(run: "Run") -> None:
    if run.simulated:
        print("These data are simulated: the scores say nothing about real weather.")
    for finding in run.findings:
        print(f"Audit: {_plain(finding.message)}" + " Left out." * bool(finding.leave_out))
    for name, outcome in run.targets.items():
        variants = dict(list(outcome.scores.get("variants", {}).items())[:MOST_VARIANTS])
        print()
        show_headline(
            name, outcome.model.kind, {"forecast": outcome.scores, **outcome.scores["baselines"], **variants}
        )
        print("", *map(_plain, [*outcome.notices, *outcome.verdict[:1]]), sep="\n")
    print(f"\nReport: {run.report}")
    for outcome in run.targets.values():
        print(f"Model:  {outcome.folder / 'model.sgm'}")


def show_verification(result: Mapping[str, Any]) -> None:
    from ..verification import ALL_SCORES

    compared = {"forecast": result, **result.get("baselines", {})}
    rows = [["Rows", *(each["n"] for each in compared.values())]]
    rows += [
        [ALL_SCORES[name].label, *(each["scores"].get(name) for each in compared.values())]
        for name in result["scores"]
    ]
    show_table(("Score", *compared), rows)
    for name, groups in result.get("by", {}).items():
        print()
        show_headline(name, result["kind"], groups)
    print("", *map(_plain, [result["intervals"]["note"], *result.get("notes", [])]), sep="\n")


def show_description(described: Mapping[str, Any]) -> None:
    key, wanted = _LISTINGS[described["kind"]]
    facts = {name: fact for name, fact in described.items() if name != key}
    if described["kind"] == "model":
        scores = facts["scores"].get("scores", {})
        facts["scores"] = {name: scores[name] for name in HEADLINE[facts["forecasts"]] if name in scores}
        facts["occurrence"] = facts["occurrence"] and facts["occurrence"]["target"]
    show_facts(facts)
    entries = described[key]
    columns = [name for name in wanted if any(each.get(name) is not None for each in entries)]
    print()
    show_table(columns, ([each.get(name) for name in columns] for each in entries))
