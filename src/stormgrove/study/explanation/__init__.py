"""Explanations for a run, fold by fold, and for a saved model on a table."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ... import learn, tables
from ...errors import InputError, suggestion
from ...explanation import Contributions, explainable, stream_contributions
from ...explanation.importance import ranking_score
from ...explanation.parts import METHODS
from ...explanation.tags import groups_of
from ...explanation.words import unit_sign
from ...learn.model import Model
from ...recipe.explanation import Explanation
from ...report import Page, Section, write_report
from ...report.numbers import format_number
from ...tables.encoding import categories_of
from ...tables.names import folded
from ...tables.sample_table import Feature, Samples
from ...tables.writing import to_arrow
from ...tasks import atomic_path
from .sections import explanation_sections
from .summary import FoldExplanation, Rows, example, load_fold_explanation, some_of, summarise

__all__ = [
    "FoldExplanation",
    "check_explanation",
    "explain",
    "explain_fold",
    "explain_held_out",
    "explanation_sections",
    "load_fold_explanation",
]

MOST_CSV_CELLS = 1_000_000


def check_explanation(settings: Explanation, features: Sequence[Feature], kind: str) -> None:
    """Refuse names that the features lack, before any training."""
    names = [feature.name for feature in features]
    fields = list(groups_of(features, "field"))
    asked = {
        "scatter": (settings.scatter, names + fields),
        "member_sums": (settings.member_sums, fields),
        "effects": (settings.effects, names),
        "permutation.groups": (
            [name for group in settings.permutation.groups.values() for name in group],
            names,
        ),
    }
    for setting, (given, known) in asked.items():
        for name in given if isinstance(given, list) else ():
            if name not in known:
                raise InputError(
                    f"explanation.{setting} names {name!r}, which is not known. {suggestion(name, known)}"
                )
    for score in settings.permutation.scores:
        ranking_score(score, kind)
    if taken := {"all rows", "event", "no event"} & set(settings.subsets):
        raise InputError(
            f"explanation.subsets cannot use the name {min(taken)!r}, which the report has. Rename it."
        )


def _rows(
    model: Model, X: np.ndarray, observed: Any, settings: Explanation, subsets: dict[str, np.ndarray]
) -> Rows:
    observed = np.asarray(observed, np.float64)
    if model.kind == "event":
        return Rows(X, observed, observed, subsets)
    happened = settings.outcome.holds(observed, model.unit) if settings.outcome else np.nan
    return Rows(X, observed, np.where(np.isnan(observed), np.nan, happened), subsets)


def _facts(model: Model, settings: Explanation, X: np.ndarray, row: int, label: str) -> dict[str, Any]:
    return {
        "unit": unit_sign(model.unit) if model.kind == "amount" else "",
        "example": example(explainable(model), X[row], settings.method, label),
    }


def _place_and_time(keys: pd.DataFrame, row: int) -> str:
    words = []
    if "time" in keys and pd.notna(time := keys["time"].iloc[row]):
        words.append(f"{pd.Timestamp(time):%Y-%m-%d %H:%M} UTC")
    if "site" in keys:
        words.append(f"site {keys['site'].iloc[row]}")
    elif "latitude" in keys and "longitude" in keys:
        north, east = keys["latitude"].iloc[row], keys["longitude"].iloc[row]
        words.append(f"{abs(north):.2f}°{'NS'[int(north < 0)]} {abs(east):.2f}°{'EW'[int(east < 0)]}")
    return f" ({', '.join(words)})" if words else ""


def explain_fold(
    model: Model,
    held_out: Samples,
    observed: np.ndarray,
    settings: Explanation,
    *,
    name: str,
    seed: int = 0,
    training: tuple[Samples, np.ndarray] | None = None,
) -> FoldExplanation:
    """A small summary of why `model` forecast as it did on rows that it has not seen.

    Rows without an outcome serve only as neighbours of the others.
    `training` gives the rows to shuffle and their outcomes, where the settings ask for training rows.
    """
    if not len(known := np.flatnonzero(~np.isnan(observed))):
        return FoldExplanation(str(name), {}, {})
    subsets = {label: held_out.where(conditions) for label, conditions in settings.subsets.items()}
    rows = _rows(model, model.matrix(held_out), observed, settings, subsets).take(known)
    shuffled = None
    if settings.permutation.on == "training":
        if training is None:
            raise InputError("explanation.permutation.on is 'training', but no training rows were given.")
        shuffled = _rows(model, model.matrix(training[0]), training[1], settings, {})

    if model.kind == "event" and len(events := np.flatnonzero(rows.event == 1)):
        events = events[some_of(len(events), 501, seed)]
        row = int(events[np.argsort(model.issue(rows.X[events]), kind="stable")[len(events) // 2]])
        weight, label = float(rows.event.sum()), "A held-out event with a middling forecast"
    else:
        row = int(rows.observed.argmax())
        weight = float(rows.observed[row])
        label = f"The largest held-out observation, {format_number(weight)} {unit_sign(model.unit)}".strip()
        label = label if model.kind == "amount" else "A held-out row"
    facts = _facts(model, settings, rows.X, row, label + _place_and_time(held_out.keys, known[row]))
    facts |= {"held_out": True, "example_weight": weight}
    return summarise(
        explainable(model), rows, settings, name=str(name), facts=facts, seed=seed, shuffled=shuffled
    )


def explain_held_out(
    folds: Iterable[tuple[Model, Samples, np.ndarray]],
    settings: Explanation,
    *,
    seed: int = 0,
    out: Path | None = None,
) -> list[Section]:
    """The report's sections, from each fold's model, held-out rows and outcomes."""
    summaries = [explain_fold(*fold, settings, name=str(at), seed=seed) for at, fold in enumerate(folds, 1)]
    return explanation_sections(summaries, settings, out=out)


def _observed(model: Model, frame: pd.DataFrame, column: str | None) -> np.ndarray:
    learnt = model.provenance.get("column", model.target)
    if column is None and folded(learnt) not in map(folded, frame.columns):
        return np.full(len(frame), np.nan)
    (column,) = tables.find_columns([column or learnt], frame.columns)
    for name, classes in model.provenance.get("events", {}).items():
        if folded(name) == folded(learnt) and categories_of(frame[column]):
            return tables.in_classes(frame[column], classes, must_occur=False)
    values = tables.as_numbers(frame[column])
    if model.kind == "amount":
        return values
    # The event's threshold is for amounts; on another column of yes and no it could turn them round.
    other = folded(column) != folded(learnt)
    if model.event is None or (other and np.isin(values[~np.isnan(values)], (0, 1)).all()):
        return tables.as_event(frame[column])
    return np.where(np.isnan(values), np.nan, model.event.holds(values, model.unit))


@contextmanager
def _contribution_table(keys: pd.DataFrame, out: Path) -> Iterator[Any]:
    """Yield a function that appends a chunk to contributions.parquet. A small table is copied to CSV."""
    from pyarrow import parquet

    writers: list[parquet.ParquetWriter] = []

    def append(rows: slice, chunk: Contributions) -> None:
        front = keys.iloc[rows].assign(forecast=chunk.total, base=chunk.base)
        names = [f"{name} (part)" if name in front else name for name in chunk.names]
        table = to_arrow(pd.concat([front, pd.DataFrame(chunk.values, front.index, names)], axis=1))
        if not writers:
            writers.append(
                stack.enter_context(parquet.ParquetWriter(partial, table.schema, use_dictionary=False))
            )
        writers[0].write_table(table)

    with atomic_path(out / "contributions.parquet") as partial, ExitStack() as stack:
        yield append
    if len(keys) * len(writers[0].schema) <= MOST_CSV_CELLS:
        tables.write_table(pd.read_parquet(out / "contributions.parquet"), out / "contributions.csv")
    else:
        (out / "contributions.csv").unlink(missing_ok=True)  # an earlier run's would pass for this one's


def explain(
    model: Model | str | Path,
    table: pd.DataFrame | str | Path,
    out: str | Path,
    *,
    method: str = "path",
    rows: int | None = None,
    observed: str | None = None,
    row: int | None = None,
    settings: Explanation | None = None,
    seed: int = 0,
) -> Path:
    """Write a report, its figures and every row's contributions into `out`, and return the report's path.

    Args:
        method: "path", "shap" or "joint".
        rows: Explain only this many rows, drawn at random.
        observed: The column of outcomes, if it is not the one that the model was trained on.
        row: The row, counted from 1, whose waterfall is drawn. By default that with the highest forecast.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method of contributions. {suggestion(method, METHODS)}")
    if (Path(out) / "recipe.toml").exists() and (Path(out) / "report.html").exists():
        raise InputError(f"{out} holds a run, whose report would be lost. Choose another folder.")
    model = model if isinstance(model, Model) else learn.load_model(model)
    settings = settings or Explanation(pairs=3 * (method == "joint"))
    settings = settings.model_copy(update={"rows": "all", "method": "shap" if method == "shap" else "path"})
    check_explanation(settings, model.columns, model.kind)
    frame, out = tables.read_table(table).reset_index(drop=True), Path(out)
    if not len(frame) or (rows is not None and rows < 1):
        raise InputError("There are no rows to explain. Give a table with rows, and ask for at least one.")
    if row is not None and not 1 <= row <= len(frame):
        raise InputError(f"There is no row {row}. Choose one from 1 to {len(frame):,}.")

    X, form = model.matrix(frame), explainable(model)
    tables.check_new_rows(frame, model.features, X, model.quantiles, model.missing_share)
    samples = Samples(frame, X, model.columns)
    subsets = {label: samples.where(conditions) for label, conditions in settings.subsets.items()}
    chosen = some_of(len(X), rows or "all", seed)
    explained = _rows(model, X, _observed(model, frame, observed), settings, subsets).take(chosen)
    shown = row - 1 if row else int(chosen[model.issue(explained.X).argmax()])
    label = f"Row {shown + 1:,}" + ("" if row else ", which has the highest forecast")
    facts = _facts(model, settings, X, shown, label) | {"held_out": False, "example_weight": 0}

    named = set(map(folded, model.keys.values())) - {"row", "forecast", "base"}
    keys = frame[[name for name in frame if folded(name) in named]]
    keys = pd.concat([pd.Series(chosen + 1, chosen, name="row"), keys.iloc[chosen]], axis=1)
    with _contribution_table(keys, out) as append:
        keep = None if method == "joint" else append
        summary = summarise(form, explained, settings, name="table", facts=facts, seed=seed, keep=keep)
        if method == "joint":
            for part, chunk in stream_contributions(form, explained.X, "joint"):
                append(part, chunk)
    subtitle = f"{len(chosen):,} of the table's {len(X):,} rows; their parts are in contributions.parquet"
    sections = explanation_sections([summary], settings, out=out)
    return write_report(
        Page(f"Forecasts of {model.target}, explained", sections, subtitle, simulated=model.simulated), out
    )
