"""Commands that read files and print what they find."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import InputError
from . import options
from .forecasting import ObservationOptions, Observations, observation_options
from .options import names


def verify(
    table: Annotated[Path, Argument(metavar="TABLE", help="A table, or a folder of past .nc forecasts.")],
    more: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    forecast: Annotated[str, Option(metavar="COL", help="The forecasts.")] = "forecast",
    observed: Annotated[
        str, Option(metavar="COL", help="What happened: a column, or a kind of observation.")
    ] = "observed",
    event: options.Event = None,
    time: options.Time = None,
    site: options.Site = None,
    group: options.Group = None,
    baseline: options.Baselines = None,
    by: Annotated[
        list[str] | None, Option(metavar="COL,COL", help="Also score by these columns, or by month or week.")
    ] = None,
    kind: Annotated[str | None, Option(metavar="NAME", help="event or amount, where both would fit.")] = None,
    forecast_is: Annotated[str | None, Option(metavar="NAME", help="probability, percent or amount.")] = None,
    unit: Annotated[
        str | None, Option("--unit", metavar="UNIT", help="The unit of the observations.")
    ] = None,
    resample: Annotated[str, Option(metavar="NAME", help="auto, group, time, region or row.")] = "auto",
    resamples: Annotated[int, Option(metavar="N", help="Resamples behind each interval.")] = 2000,
    observations: Observations = None,
    observation_option: ObservationOptions = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="With --observations, keep the matched rows.")
    ] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Score forecasts against what happened, with intervals."""
    from ..recipe.files import checking
    from ..recipe.verification import Verification
    from ..verification import verify
    from .display import show_verification

    with checking("The options"):
        settings = Verification.model_validate({"resample": resample, "resamples": resamples})
    if observations:
        from ..study.past_forecasts import verify_forecasts

        if any((time, site, group, baseline, kind, forecast_is, unit, forecast != "forecast")):
            raise InputError("Past forecasts name their own columns. Give only --observed, --event and --by.")
        scores = verify_forecasts(
            table,
            [
                *observations,
                *(more or ()),
            ],  # a shell's pattern puts all but its first file among the arguments
            observed=None if observed == "observed" else observed,
            observation_options=observation_options(observation_option),
            event=event,
            by=names(by),
            out=out,
            settings=settings,
            seed=seed,
        )
    elif more or out or observation_option or table.is_dir():
        raise InputError("Give one table, or else a folder of forecasts and --observations FILES.")
    else:
        scores = verify(
            table,
            forecast=forecast,
            observed=observed,
            event=event,
            time=time,
            site=site,
            group=group,
            baselines=names(baseline),
            by=names(by),
            kind=kind,
            forecast_is=forecast_is,
            unit=unit,
            settings=settings,
            seed=seed,
        )
    if as_json:
        print(json.dumps(scores, indent=1))
    else:
        show_verification(scores)


def _position(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.replace("−", "-").split(","))
        if abs(latitude) <= 90 and -180 <= longitude <= 360:
            return latitude, longitude
    except ValueError:
        pass
    raise InputError(f"--at is {text!r}. Give a latitude and a longitude in degrees, as in 43.6,-116.2.")


def inspect(
    file: Annotated[Path, Argument(help="Model output, observations, a table or a saved model.")],
    at: Annotated[str | None, Option(metavar="LAT,LON", help="Give each field's value here.")] = None,
    zone: Annotated[
        str | None, Option(metavar="NAME", help="The time zone of observations that lack one.")
    ] = None,
    day: Annotated[str | None, Option(metavar="DATE", help="The day of storm reports that lack one.")] = None,
    as_json: options.Json = False,
) -> None:
    """Say what a file holds."""
    from ..study.inspection import inspect

    given = {name: each for name, each in {"zone": zone, "day": day}.items() if each}
    described = inspect(file, at=None if at is None else _position(at), **given)
    if as_json:
        print(json.dumps(described, indent=1))
    else:
        from .display import show_description

        show_description(described)


def cells(
    files: Annotated[list[Path], Argument(help="Scans of gridded reflectivity: files or folders.")],
    out: Annotated[Path, Option(metavar="FILE", help="The table of cells to write.")],
    field: Annotated[
        str | None, Option(metavar="NAME", help="The reflectivity, if the files hold several.")
    ] = None,
    threshold: Annotated[float, Option(metavar="DBZ", help="A cell's least reflectivity.")] = 46,
    min_area: Annotated[float, Option(metavar="KM2", help="A cell's least area.")] = 15,
    max_gap: Annotated[float, Option(metavar="MINUTES", help="The longest time between scans.")] = 15,
) -> None:
    """Find new convective cells in reflectivity, to make labels from."""
    from ..study.cell_detection import detect_cells
    from ..tasks import show_progress

    with show_progress():
        table = detect_cells(
            files, out=out, field=field, threshold=threshold, min_area_km2=min_area, max_gap_minutes=max_gap
        )
    spans = table.drop_duplicates("observed_from")
    hours = (spans["observed_until"] - spans["observed_from"]).sum().total_seconds() / 3600
    print(f"Wrote {out}. New cells: {table['time_utc'].count():,}. Hours observed: {hours:,.2f}.")
