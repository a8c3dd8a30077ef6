"""`train`: a run whose recipe is made from options."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from .. import tables
from ..recipe.files import parse_recipe
from ..recipe.recipe import merged
from ..tasks import fingerprint
from .run_folder import folder_name
from .running import Run, run


def _names(given: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys([given] if isinstance(given, str) else given))


def _given(**options: Any) -> dict[str, Any]:
    return {name: each for name, each in options.items() if each not in (None, [], {})}


def train(
    table: pd.DataFrame | str | Path,
    *,
    target: str,
    out: str | Path | None = None,
    event: str | None = None,
    time: str | None = None,
    site: str | None = None,
    group: str | None = None,
    baseline: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    confirm: str | Sequence[str] = (),
    learner: str | dict[str, Any] = "best",
    unit: str | None = None,
    exceedance: str | Sequence[str] = (),
    test_from: str | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **sections: Any,
) -> Run:
    """Audit a table, fit and score a model on held-out rows, and write a run folder.

    Args:
        target: The column to predict.
        out: The run folder; by default runs/TARGET.
        event: What makes an event of the target, such as "<= 0", or words such as "ice, snow".
        time, site, group: The columns that say when and where a row is, and which storm it belongs to.
        baseline: Columns that hold forecasts to beat. They are features too, unless ignored.
        ignore: Columns that are not features.
        confirm: Columns that the audit suspects, and that you vouch for.
        learner: A learner's name, or the recipe's whole `[learner]` table.
        unit: The target's unit.
        exceedance: For amounts, thresholds whose probabilities are issued, such as ">= 25".
        test_from: Test on the rows from this time on, and train on those before.
        sections: Any other part of a recipe, such as `split={"method": "sites"}`.
    """
    out = Path("runs", folder_name(target)) if out is None else Path(out)
    path = _stored(table, out) if isinstance(table, pd.DataFrame) else Path(table).resolve()
    classes = tables.named_classes(event)
    written = _given(
        name=target if isinstance(table, pd.DataFrame) else f"{target} from {path.name}"[:200],
        data=str(path.parent),
        seed=seed,
        confirm=_names(confirm),
        table=_given(
            path=path.name,
            time=time,
            site=site,
            group=group,
            ignore=_names(ignore),
            units=unit and {target: unit},
            events={target: list(classes)} if classes else None,
        ),
        targets=[_given(column=target, event=None if classes else event)],
        split=test_from and {"method": "date", "test_from": _moment(test_from)},
        learner=({"name": learner.lower()} if isinstance(learner, str) else learner)
        | _given(exceedance=_names(exceedance)),
        baselines=[{"column": name} for name in _names(baseline)],
    )
    recipe = parse_recipe(merged(written, sections), "The options")
    return run(recipe, out=out, workers=workers, scheduler=scheduler)


def _moment(text: str) -> str:
    return str(tables.parse_times(pd.Series([str(text)], name="--test-from"))[0])


def _stored(frame: pd.DataFrame, out: Path) -> Path:
    """A frame is kept in the run folder, so that the folder's recipe can run again."""
    frame = tables.read_table(frame)
    digest = fingerprint(pd.util.hash_pandas_object(frame, index=False).to_numpy(), list(frame.columns))
    path = (out / "cache" / f"table-{digest[:12]}.parquet").resolve()
    tables.write_table(frame, path)
    return path
