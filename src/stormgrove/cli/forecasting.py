"""Commands that take a model into operations."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import InputError
from . import options
from .options import names

Observations = Annotated[
    list[Path] | None, Option(metavar="PATH", help="A file or folder of observations; may be repeated.")
]
ObservationOptions = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="What those files do not say, such as zone=UTC or units=degF."),
]


def observation_options(given: list[str] | None) -> dict[str, Any]:
    """From pairs such as `values.gust=peak`. A value that is not TOML is text."""
    found: dict[str, Any] = {}
    for pair in given or []:
        key, sign, text = (part.strip() for part in pair.partition("="))
        name, _, inner = key.partition(".")
        if not (name and sign):
            raise InputError(f"--observation-option is {pair!r}. Write KEY=VALUE, as in zone=UTC.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = text
        earlier = found.get(name)
        found[name] = (earlier if isinstance(earlier, dict) else {}) | {inner: value} if inner else value
    return found


def forecast(
    model: options.ModelFile,
    out: Annotated[
        list[Path],
        Option(metavar="FILE", help="A .nc, .grib2, .geojson, .png, .html or .csv file; may be repeated."),
    ],
    files: Annotated[list[Path] | None, Argument(help="Model output: files or folders.")] = None,
    latest: Annotated[
        bool, Option("--latest", help="Fetch the newest complete run, in place of files.")
    ] = False,
    archive: Annotated[
        str | None, Option(metavar="NAME", help="With --latest: another weather model.")
    ] = None,
    address: Annotated[str | None, Option(metavar="URL", help="With --latest: another base address.")] = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="With --latest: where downloads and state are kept.")
    ] = None,
    fall_back: Annotated[
        int | None, Option(metavar="N", help="With --latest: runs to go back if one is late; 1 by default.")
    ] = None,
    last_lead: Annotated[
        int | None, Option(metavar="HOURS", min=0, help="With --latest: the last lead.")
    ] = None,
    time: Annotated[
        list[str] | None, Option(metavar="UTC", help="Forecast only this time; may be repeated.")
    ] = None,
    state: Annotated[Path | None, Option(metavar="FILE", help="Carries counters from run to run.")] = None,
    exceedance: options.Exceedance = None,
    variable: Annotated[
        str, Option(metavar="NAME", help="The output to map and tabulate, such as q95.")
    ] = "forecast",
    levels: Annotated[list[str] | None, Option(metavar="N,N", help="Contours and colours.")] = None,
    sites: Annotated[Path | None, Option(metavar="TABLE", help="Names, latitudes and longitudes.")] = None,
    districts: Annotated[Path | None, Option(metavar="FILE", help="GeoJSON or a zipped shapefile.")] = None,
    above: Annotated[
        str | None, Option(metavar="N", help="Onset and duration count from this; by default 50%.")
    ] = None,
    zone: Annotated[
        str, Option(metavar="NAME", help="The time zone to show, such as America/Boise.")
    ] = "UTC",
    series: Annotated[bool, Option("--series", help="Give tables a row for each place and time.")] = False,
    observations: Observations = None,
    observed: Annotated[
        str | None, Option(metavar="KIND", help="The kind of observation to overlay.")
    ] = None,
    observation_option: ObservationOptions = None,
) -> None:
    """Forecast from model output, as files, maps, tables or a viewer."""
    from ..study.forecasting import forecast
    from ..tasks import show_progress

    live = {
        "archive": archive,
        "address": address,
        "folder": folder,
        "fall_back": fall_back,
        "last_lead": last_lead,
    }
    live = {name: value for name, value in live.items() if value is not None}
    if live and not latest:
        raise InputError(
            f"--{next(iter(live)).replace('_', '-')} goes with --latest. Add that, or leave it out."
        )
    if not (files or latest):
        raise InputError("Name the model output to forecast from, or give --latest.")
    with show_progress():
        result = forecast(
            model,
            files or [],
            latest=live if latest else False,
            out=out,
            times=time or None,
            state=state,
            exceedance=exceedance or (),
            variable=variable,
            levels=names(levels),
            sites=sites,
            districts=districts,
            above=above,
            zone=zone,
            series=series,
            observations=observations or (),
            observed=observed,
            observation_options=observation_options(observation_option),
        )
    if result is None:
        print("The products are up to date.")
    else:
        _show_forecast(result, out)


def adapt(
    model: options.ModelFile,
    source: Annotated[
        list[Path], Argument(help="A table, a recipe for the new source, or model output files.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="Recalibrate, and write the model here.")] = None,
    force: Annotated[bool, Option("--force", help="Recalibrate even if no trial shows a gain.")] = False,
    observed: Annotated[str | None, Option(metavar="COL", help="Outcomes, if under another name.")] = None,
    time: options.Time = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Say which predictors a new source lacks or has shifted, and recalibrate to it."""
    from ..study.adapt import STATES, adapt
    from ..tasks import show_progress
    from .display import show_headline, show_table

    with show_progress():
        found = adapt(model, source, out=out, force=force, observed=observed, time=time, data=data)
    if as_json:
        predictors = json.loads(found.predictors.to_json(orient="records"))
        print(
            json.dumps(
                {"rows": found.rows, "predictors": predictors, "notes": found.notes, "scores": found.scores}
                | {"recalibrated": found.recalibrated},
                indent=1,
            )
        )
        return
    print(
        f"Predictors in {found.rows:,} rows:",
        ", ".join(f"{len(found.named(state))} {state}" for state in STATES) + ".",
    )
    if len(changed := found.predictors[found.predictors["state"] != STATES[-1]]):
        print()
        show_table(
            ("Predictor", "State", "Evidence"), changed[["name", "state", "evidence"]].to_numpy().tolist()
        )
    if found.scores:
        print()
        compared = {"recalibrated on the first": found.scores, **found.scores["baselines"]}
        show_headline("The overlap's second half", found.scores["kind"], compared)
    written = f"Wrote {out}, {'recalibrated' if found.recalibrated else 'with its calibration unchanged'}."
    print("", *found.notes, *[written] * bool(out), sep="\n")


def _show_forecast(result: Any, out: list[Path]) -> None:
    import numpy as np

    from ..products import marks
    from ..products.choices import LIKELY
    from .display import show_sentences

    times, values = np.unique(result["time"].values), result["forecast"].values
    span = " to ".join(dict.fromkeys(np.datetime_as_string(times[[0, -1]], "m")))
    print(f"Forecast {len(times):,} time{'s' * (len(times) > 1)}, {span} UTC.")
    opening = "The mean"
    if "occurrence" in result:
        values, opening = (
            values[result["occurrence"].values >= LIKELY],
            "Where it is likely to occur, the mean",
        )
    if count := np.count_nonzero(known := ~np.isnan(values)):
        mean = values.sum(where=known, dtype=float) / count
        print(f"{opening} is {mean:.3g} and the highest {np.fmax.reduce(values, axis=None):.3g}.")
    show_sentences(f"Mark: {mark}" for mark in marks(result.attrs))
    print(f"Wrote {', '.join(map(str, out))}")
