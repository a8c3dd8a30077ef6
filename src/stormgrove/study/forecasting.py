"""`forecast`: a model and new fields in, products out."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import products
from ..errors import InputError, suggestion
from ..forecasting import Forecaster, forecast_sites, plan_of
from ..forecasting.members import GivenPaths
from ..forecasting.results import as_dataset
from ..learn import Model, load_model
from ..products.choices import Choices, is_probability
from ..products.formats import EACH_TIME
from ..recipe.sampling import Sampling
from ..recipe.thresholds import Threshold
from ..samples.plan import Plan
from ..tables import write_table
from ..tables.times import time_zone
from ..tasks import file_stamp, track
from .past_labels import Happened, ObservationPaths, label_rules, listed_files

if TYPE_CHECKING:
    import xarray as xr

_HOUR = timedelta(hours=1)
_USUAL_PROBABILITY = 0.5


def forecast(
    model: Model | str | Path,
    files: GivenPaths = (),
    *,
    latest: bool | Mapping[str, Any] = False,
    out: str | Path | Iterable[str | Path] = (),
    times: Iterable[Any] | None = None,
    state: str | Path | None = None,
    exceedance: Sequence[str] = (),
    variable: str = "forecast",
    levels: Sequence[float | str] = (),
    sites: str | Path | pd.DataFrame | None = None,
    districts: str | Path | None = None,
    above: float | str | None = None,
    zone: str = "UTC",
    series: bool = False,
    observations: ObservationPaths = (),
    observed: str | None = None,
    observation_options: Mapping[str, Any] | None = None,
) -> "xr.Dataset | pd.DataFrame | None":
    """Forecast every time that the files allow, and write each product in `out`; its suffix picks the format.

    Args:
        latest: In place of files, fetch the newest complete run. A mapping gives `live.latest_run`'s options.
        times: Only these UTC times. The files' other hours then just warm the counters.
        state: A file that carries the counters from run to run.
        exceedance: For amounts, thresholds whose probabilities are added, such as ">= 25 m/s".
        variable: The output that maps, contours, tables and the viewer show.
        levels: Their contours and colours: probabilities ("30%" or 0.3), or amounts ("50 kt").
        sites, districts: A table's places. It has a row for each or, with `series`, for each time too.
        above: The value from which onset and duration count; for probabilities 0.5 by default.
        zone: The time zone of tables, maps and the viewer.
        observations: Files to overlay, read with `observation_options`; `observed` names their kind.

    Returns:
        A dataset on the grid; or, from a model that reads sites' own sensors, a row for each site and time.
        `products.marks(result.attrs)` lists what is doubtful about it. With `latest`, None if the products
        are up to date.
    """
    paths = [Path(each) for each in ([out] if isinstance(out, str | Path) else out)]
    kinds = {products.product_kind(path) for path in paths}
    model = model if isinstance(model, Model) else load_model(model)
    plan, observations = plan_of(model), listed_files(observations)
    choices = replace(_scale(model, exceedance, variable, levels, above), zone=time_zone(zone), series=series)
    if sites is not None and districts is not None:
        raise InputError("A table is for sites or for districts. Give only one of --sites and --districts.")
    if sites is not None:
        choices = replace(choices, sites=products.read_sites(sites))
    if districts is not None:
        choices = replace(choices, districts=products.read_districts(districts))
    if plan.observed and (kinds - {"summaries"} or districts is not None):
        raise InputError("This model reads each site's own sensor, so it has no map. Write a .csv at sites.")
    if "summaries" in kinds and sites is None and districts is None and not plan.observed:
        raise InputError("A table needs places. Give --sites or --districts.")
    happened = None
    if observations and (observation_options or not plan.observed):
        happened = Happened.read(json.loads(label_rules(model)), observations, observation_options, observed)
    job = _Job(model, exceedance, choices, observations, happened)
    if latest is False:
        return job.issue(files, paths, None if times is None else list(times), state)
    if files or times is not None or state is not None:
        raise InputError("--latest finds its own files, times and state. Leave those out.")

    from .live import latest_run

    listed = None if choices.sites is None else choices.sites.to_numpy().tolist()
    stamps = [file_stamp(Path(each)) for each in (*observations, districts) if each]
    settings = [exceedance, variable, choices.levels, choices.above, zone, series, listed, stamps, observed]
    templates = [str(path).replace(EACH_TIME, f"{{{EACH_TIME}}}") for path in paths]
    options: Any = {"sites": listed if plan.observed else None} | ({} if latest is True else dict(latest))
    with latest_run(model, templates, [*settings, str(observation_options)], **options) as live:
        if live.done:
            return None
        return job.issue(live.files, live.out, live.times, live.state, live.sampling, live.fallback)


@dataclass(frozen=True, eq=False)
class _Job:
    """All that was checked before any model output is read."""

    model: Model
    exceedance: Sequence[str]
    choices: Choices
    observations: list[Path]
    happened: Happened | None

    def issue(
        self,
        files: GivenPaths,
        paths: list[Path],
        times: list[Any] | None,
        state: str | Path | None,
        sampling: Sampling | None = None,
        fallback: str | None = None,
    ) -> "xr.Dataset | pd.DataFrame":
        model, choices, plan = self.model, self.choices, plan_of(self.model, sampling)
        options: Any = {"times": times, "state": state, "exceedance": self.exceedance, "sampling": sampling}
        attributes = _attributes(model, plan, fallback)
        if plan.observed:
            readings = self.happened.frame if self.happened else self.observations or None
            rows = forecast_sites(model, files, sites=choices.sites, observations=readings, **options)
            rows.attrs = attributes | {"warnings": _publishable(rows.attrs["warnings"]), "kind": model.kind}
            for path in paths:
                write_table(products.site_series_table(rows, choices), path)
            return rows
        forecaster = Forecaster(model, files, **options)
        if "viewer" in map(products.product_kind, paths):
            choices = replace(choices, reasons=products.ReasonCollector(model, len(forecaster.times)))
        result = as_dataset(forecaster, choices.reasons)
        result.attrs |= attributes | {"warnings": _publishable(json.loads(result.attrs["warnings"]))}
        if self.happened:
            points = self.happened.points(forecaster.times, model.kind == "event")
            choices = replace(choices, observed=points)
        for path in track(paths, "Writing products", len(paths)):
            products.write_product(result, path, choices)
        return result


def _publishable(warnings: list[str]) -> str:
    """As JSON. Products are passed on, so they name files without this machine's folders."""
    return json.dumps([re.sub(r"(?<!\S)/(?:[^/\s]+/)+", "", each) for each in warnings])


def _attributes(model: Model, plan: Plan, fallback: str | None) -> dict[str, Any]:
    """What products need to know of the model, in forms that NetCDF can hold."""
    window = plan.sampling.cases.window
    attributes = {
        "event": model.event and str(model.event.to(model.unit)),
        "window_hours": window and json.dumps([end / _HOUR for end in window]),
        "step_hours": plan.step / _HOUR,
        "simulated": int(model.simulated),
        "fallback": fallback,
        "label_rules": label_rules(model),
    }
    return {name: value for name, value in attributes.items() if value}


def _scale(
    model: Model,
    exceedance: Sequence[str],
    variable: str,
    levels: Sequence[float | str],
    above: float | str | None,
) -> Choices:
    outputs = dict.fromkeys([*model.portable().output_names, *model.thresholds(exceedance)])
    if variable not in outputs:
        raise InputError(f"The model gives no {variable!r}. {suggestion(variable, outputs)}")
    probability = is_probability(model.kind, variable)

    def number(given: float | str, option: str) -> float:
        try:
            parsed = Threshold.parse(f">= {str(given).lstrip('>=≥ ')}")
        except InputError:
            raise InputError(f"{option} is {given!r}. Give a number, as in 0.3, 30% or '50 kt'.") from None
        if not probability:
            return parsed.to(model.unit).value
        value = parsed.value / 100 if parsed.unit == "%" else parsed.value
        if parsed.unit not in (None, "%") or not 0 < value <= 1:
            raise InputError(f"{option} is {given!r}, which is no probability above 0. Write 0.3 or 30%.")
        return value

    usual = _USUAL_PROBABILITY if probability else None
    steps = tuple(sorted({number(each, "--levels") for each in levels}))
    return Choices(variable, steps, usual if above is None else number(above, "--above"))
