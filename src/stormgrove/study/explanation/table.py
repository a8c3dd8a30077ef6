"""Explaining a saved model on a user's table."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ... import learn, tables
from ...errors import InputError, suggestion
from ...explanation import Contributions, explainable, stream_contributions
from ...explanation.parts import METHODS
from ...learn.model import Model
from ...recipe.explanation import Explanation
from ...report import Page, write_report
from ...tables.encoding import categories_of
from ...tables.names import folded
from ...tables.sample_table import Samples
from ...tables.writing import to_arrow
from ...tasks import atomic_path, some_of
from ..run_folder import holds_a_run, staged
from .folds import check_explanation, example_facts, rows_of
from .sections import explanation_sections
from .summary import summarise

MOST_CSV_CELLS = 1_000_000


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


def explain(
    model: Model | str | Path,
    table: pd.DataFrame | str | Path,
    out: str | Path,
    *,
    method: str = "path",
    rows: int | None = None,
    observed: str | None = None,
    row: int | None = None,
    confirm: Sequence[str] = (),
    settings: Explanation | None = None,
    seed: int = 0,
) -> Path:
    """Write a report, its figures and every row's contributions into `out`, and return the report's path.

    Args:
        method: "path", "shap" or "joint".
        rows: Explain only this many rows, drawn at random.
        observed: The column of outcomes, if it is not the one that the model was trained on.
        row: The row, counted from 1, whose waterfall is drawn. By default that with the highest forecast.
        confirm: Columns to use as they stand, although they seem to be in another unit.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a method of contributions. {suggestion(method, METHODS)}")
    if holds_a_run(Path(out)):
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
    tables.check_new_rows(frame, X, model.record, confirm)
    samples = Samples(frame, X, model.columns)
    subsets = {label: samples.where(conditions) for label, conditions in settings.subsets.items()}
    chosen = some_of(np.arange(len(X)), rows or "all", seed)
    explained = rows_of(model, X, _observed(model, frame, observed), settings, subsets).take(chosen)
    shown = row - 1 if row else int(chosen[model.issue(explained.X).argmax()])
    label = f"Row {shown + 1:,}" + ("" if row else ", which has the highest forecast")
    facts = example_facts(model, settings, X, shown, label) | {"held_out": False, "example_weight": 0}

    named = set(map(folded, model.keys.values())) - {"row", "forecast", "base"}
    keys = frame[[name for name in frame if folded(name) in named]]
    keys = pd.concat([pd.Series(chosen + 1, chosen, name="row"), keys.iloc[chosen]], axis=1)
    subtitle = f"{len(chosen):,} of the table's {len(X):,} rows; their parts are in contributions.parquet"
    inputs = [] if isinstance(table, pd.DataFrame) else [Path(table)]
    with staged(out, ["report.html", "contributions.parquet"], inputs) as staging:
        with _contribution_table(keys, staging) as append:
            keep = None if method == "joint" else append
            summary = summarise(form, explained, settings, name="table", facts=facts, seed=seed, keep=keep)
            if method == "joint":
                for part, chunk in stream_contributions(form, explained.X, "joint"):
                    append(part, chunk)
        sections = explanation_sections([summary], settings, out=staging)
        title = f"Forecasts of {model.target}, explained"
        write_report(Page(title, sections, subtitle, simulated=model.simulated), staging)
    return out / "report.html"
