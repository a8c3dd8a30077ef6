"""Commands that train a model on a table, and use it on one."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options
from .options import names


def train(
    table: options.TableFile,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    out: options.RunFolder = None,
    event: options.Event = None,
    time: options.Time = None,
    site: options.Site = None,
    group: options.Group = None,
    baseline: options.Baselines = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Columns that are not features.")
    ] = None,
    confirm: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Columns to keep although the audit suspects them.")
    ] = None,
    learner: Annotated[
        str, Option(metavar="NAME", help="best, forest, xgboost, logistic, glm-identity or glm-log.")
    ] = "best",
    unit: Annotated[
        str | None, Option("--unit", metavar="UNIT", help="The target's unit, such as m/s.")
    ] = None,
    exceedance: options.Exceedance = None,
    test_from: Annotated[
        str | None, Option(metavar="DATE", help="Test from this date on, in place of five folds.")
    ] = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train, calibrate and verify a model on a table."""
    from ..study.training import train
    from ..tasks import show_progress
    from .display import show_run

    with show_progress():
        finished = train(
            table,
            target=target,
            out=out,
            event=event,
            time=time,
            site=site,
            group=group,
            baseline=names(baseline),
            ignore=names(ignore),
            confirm=names(confirm),
            learner=learner,
            unit=unit,
            exceedance=exceedance or (),
            test_from=test_from,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
        )
    show_run(finished)


def predict(
    model: options.ModelFile,
    table: options.TableFile,
    out: Annotated[Path, Option(metavar="FILE", help="The table to write; its suffix picks the format.")],
    exceedance: options.Exceedance = None,
    confirm: options.Confirm = None,
) -> None:
    """Add a model's forecasts to a table's rows."""
    from ..study.predicting import predict

    rows = predict(model, table, out=out, exceedance=exceedance or (), confirm=names(confirm))
    issued = rows["forecast"].dropna()
    mean = f"; the mean forecast is {issued.mean():.4g}" if len(issued) else ""
    print(f"Wrote {len(rows):,} {'row' if len(rows) == 1 else 'rows'} to {out}{mean}.")
    if blank := len(rows) - len(issued):
        print(f"Rows without any predictor, and so without a forecast: {blank:,}.")
    if unusual := (rows["out_of_range"] > 0).sum():
        print(f"Rows beyond the training range, marked in the column out_of_range: {unusual:,}.")


def explain(
    model: options.ModelFile,
    table: options.TableFile,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report and the contributions.")],
    method: Annotated[str, Option(metavar="NAME", help="path, shap or joint.")] = "path",
    rows: Annotated[int | None, Option(metavar="N", min=1, help="Explain this many rows, at random.")] = None,
    row: Annotated[int | None, Option(metavar="N", min=1, help="The row whose waterfall is drawn.")] = None,
    observed: Annotated[str | None, Option(metavar="COL", help="Outcomes, if under another name.")] = None,
    confirm: options.Confirm = None,
    seed: options.Seed = 0,
) -> None:
    """Say why a model forecasts as it does for a table's rows."""
    from ..study.explanation import explain
    from ..tasks import show_progress

    with show_progress():
        report = explain(
            model,
            table,
            out,
            method=method,
            rows=rows,
            row=row,
            observed=observed,
            confirm=names(confirm),
            seed=seed,
        )
    print(f"Report: {report}")
