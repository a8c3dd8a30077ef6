"""`predict`: a table's rows with a model's forecasts added."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from .. import tables
from ..learn import Model, load_model


def predict(
    model: Model | str | Path,
    table: pd.DataFrame | str | Path,
    *,
    out: str | Path | None = None,
    exceedance: Sequence[str] = (),
    confirm: Sequence[str] = (),
) -> pd.DataFrame:
    """The rows in order, plus `forecast`; for amounts also q05 … q95 and any thresholds' probabilities.

    `out_of_range` counts each row's predictors that lie beyond their training range. A column of the
    table that has one of those names is kept, with "_input" after it.

    Args:
        confirm: Columns to use as they stand, although they seem to be in another unit.
    """
    if out is not None:
        tables.table_writer(out)
    model = model if isinstance(model, Model) else load_model(model)
    frame = tables.read_table(table)
    issued = model.predict(frame, exceedance=exceedance, confirm=confirm, mark=True).set_axis(frame.index)
    if model.simulated:
        issued["simulated"] = True
    for name in frame.columns.intersection(issued.columns):
        kept = f"{name}_input"
        while kept in frame:
            kept += "_input"
        frame = frame.rename(columns={name: kept})
    frame = pd.concat([frame, issued], axis=1)
    if out is not None:
        tables.write_table(frame, out)
    return frame
