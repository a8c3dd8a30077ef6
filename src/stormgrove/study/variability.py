"""The report's account of how nearby sites, and the sensors of one site, differ."""

from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd

from ..errors import InputError
from ..learn.places import has_position, points_km, site_codes
from ..recipe.recipe import Recipe
from ..recipe.variability import Variability
from ..recipe.verification import Grouping
from ..report import Picture, Section, Table
from ..report.figures.amounts import histogram
from ..report.figures.cases import Panel, site_series
from ..report.figures.charts import count_bars
from ..report.figures.maps import site_map
from ..tables import Samples
from ..verification.groups import group_rows
from .case_studies.files import RawFiles
from .case_studies.maps import with_unit
from .case_studies.series import sensor_lines
from .scoring.context import Part
from .workspace import Workspace

MOST_PAIRS = 20_000_000
_AROUND = timedelta(hours=36)


def nearby_pairs(samples: Samples, settings: Variability) -> np.ndarray:
    """The two values, as two rows, for each time and each pair of sites that lie close together."""
    from scipy.spatial import KDTree

    keys, found = samples.keys, site_codes(samples.keys)
    assert found
    rows = keys.assign(site=found[0], value=samples.column(settings.column))
    rows = rows.dropna(subset=["time", "latitude", "longitude", "value"]).drop_duplicates(["site", "time"])
    sites = rows.drop_duplicates("site")
    tree = KDTree(points_km(sites["latitude"].to_numpy(), sites["longitude"].to_numpy()))
    close = sites["site"].to_numpy()[tree.query_pairs(settings.within_km, output_type="ndarray")]
    if rows["site"].value_counts().reindex(close[:, 0]).sum() > MOST_PAIRS:
        raise InputError(f"More than {MOST_PAIRS:,} pairs of values lie that close. Lower `within_km`.")
    values = rows[["site", "time", "value"]]
    pairs = pd.DataFrame(close, columns=["site", "other"]).merge(values, on="site")
    pairs = pairs.merge(values.rename(columns={"site": "other"}), on=["other", "time"])
    return pairs[["value_x", "value_y"]].to_numpy(float).T


def sensor_pairs(samples: Samples, recipe: Recipe, column: str) -> np.ndarray | None:
    """The lowest and highest sensor of each row that has several, if the label keeps either of them."""
    label = recipe.labels.get(column)
    if label is None or label.type != "site" or not label.disagree or label.sensors == "mean":
        return None
    value, spread = (samples.column(name).astype(float) for name in (column, f"{column}_spread"))
    # Rounded, so that a sensor at exactly the threshold is still there after the sum.
    other = (value + spread * (1 if label.sensors == "min" else -1)).round(4)
    return np.array([value, other])[:, ~np.isnan(other)]


def pair_statistics(pairs: np.ndarray, settings: Variability, unit: str | None) -> list[float | None]:
    """The count, the median and upper quartile of the differences, and the % large and disagreeing."""
    if not pairs.size:
        return [0, None, None, None, None]
    difference, sides = np.abs(pairs[0] - pairs[1]).round(4), settings.event.holds(pairs, unit)
    shares = (difference > settings.large).mean(), (sides[0] != sides[1]).mean()
    return [len(difference), *np.quantile(difference, [0.5, 0.75]), *(100 * each for each in shares)]


def variability_section(recipe: Recipe, workspace: Workspace) -> Section:
    settings, samples = recipe.variability, workspace.samples
    assert settings
    if "time" not in samples.columns or not has_position(samples.keys):
        raise InputError("[variability] compares sites at the same time. The rows need times and positions.")
    column, unit = settings.column, samples.unit(settings.column)
    kinds = {f"Sites within {settings.within_km:g} km": nearby_pairs(samples, settings)}
    if (sensors := sensor_pairs(samples, recipe, column)) is not None:
        kinds["Sensors of one site"] = sensors
    rows, pictures = [], list[Part]()
    for name, pairs in kinds.items():
        rows.append([name, *pair_statistics(pairs, settings, unit)])
        if settings.near:
            near = np.all([each.holds(pairs, unit).all(axis=0) for each in settings.near], axis=0)
            title = f"{name}, both {' and '.join(map(str, settings.near))}"
            rows.append([title, *pair_statistics(pairs[:, near], settings, unit)])
        if pairs.size:
            edges = np.linspace(0, 3 * settings.large, 37)
            counts, _ = np.histogram(np.abs(pairs[0] - pairs[1]).round(4).clip(max=edges[-1]), edges)
            draw = partial(histogram, counts, edges, across=with_unit("Absolute difference", unit))
            pictures.append(
                Picture(f"differences-{name}", draw, f"{name}. The last bar includes any beyond.")
            )
    header = ("Pairs", "Count", with_unit("Median difference", unit), "Upper quartile")
    shares = (f"Above {settings.large:g} (%)", f"Only one {settings.event} (%)")
    table = Table((*header, *shares), rows, f"Differences in {column} at the same time.")
    example = _widest_spread(recipe, workspace, settings) if sensors is not None and sensors.size else []
    return Section("The observations", [*_coverage(samples, settings), table, *pictures, *example])


def _coverage(samples: Samples, settings: Variability) -> list[Part]:
    values, found = samples.column(settings.column), site_codes(samples.keys)
    assert found
    event, known = settings.event.holds(values, samples.unit(settings.column)), ~np.isnan(values)
    by_site = samples.keys.assign(event=event)[known].groupby(found[0][known])
    sites = by_site.agg(
        latitude=("latitude", "first"), longitude=("longitude", "first"), share=("event", "mean")
    )
    months = group_rows(samples.keys, Grouping(by="month"))
    counts = {"Event": months.counts(event), "No event": months.counts(known & ~event)}
    label = f"Share of rows {settings.event}"
    return [
        f"{known.sum():,} rows at {len(sites):,} sites have a value of {settings.column}, and "
        f"{100 * event.sum() / known.sum():.1f} % of them are {settings.event}. This section counts "
        "every row, held out or not. The audit below lists what was rejected.",
        Picture("sites", partial(site_map, *sites.to_numpy().T, label=label), "Every site."),
        Picture(
            "rows-by-month", partial(count_bars, months.labels, counts, across="Month"), "Rows by month."
        ),
    ]


def _widest_spread(recipe: Recipe, workspace: Workspace, settings: Variability) -> list[Part]:
    """Three days at the site whose sensors disagree most often."""
    samples, column = workspace.samples, settings.column
    rows, unit = samples.columns, samples.unit(column)
    site = rows.groupby("site")[f"{column}_disagree"].sum().idxmax()
    if (spread := rows.loc[rows["site"] == site, f"{column}_spread"].dropna()).empty:
        return []
    time, files = rows["time"][spread.idxmax()], RawFiles(recipe, workspace.cache)
    if not (lines := sensor_lines(files, samples, column, str(site), time - _AROUND, time + _AROUND)):
        return []
    panel = Panel(with_unit("Observed", unit), lines, settings.event.to(unit).value)
    caption = f"{site}, whose sensors disagree most often, around their widest difference."
    return [Picture("sensors-of-one-site", partial(site_series, [panel], title=str(site)), caption)]
