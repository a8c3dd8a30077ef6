"""The report's account of the predictors: how they go together, and how they vary."""

from functools import partial

import pandas as pd

from ..recipe.predictors import Mean, Predictors
from ..recipe.verification import PERIODS
from ..report import Picture, Section
from ..report.figures.charts import Series, correlation_chart, line_chart
from ..tables import Samples
from ..verification.groups import group_rows
from .case_studies.maps import with_unit
from .scoring.context import places_of


def _mean(samples: Samples, wanted: Mean) -> Picture:
    own = wanted.by not in PERIODS or wanted.by in (*samples.names, *samples.columns)
    groups = group_rows(pd.DataFrame({wanted.by: samples.column(wanted.by)}) if own else samples.keys, wanted)
    values = pd.Series(samples.numbers(wanted.column), dtype=float).groupby(groups.codes)
    curves = (values.mean(), values.quantile(0.1), values.quantile(0.9))
    series = Series(*(each.reindex(range(len(groups.labels))).to_numpy() for each in curves))
    across = with_unit(groups.name, samples.unit(wanted.by) if own else None)
    up = with_unit(wanted.column, samples.unit(wanted.column))
    return Picture(
        f"{wanted.column}-by-{wanted.by}",
        partial(line_chart, places_of(groups), {up: series}, across=across, up=up),
        f"The mean of {wanted.column} by {groups.name}. Where it varies, the range holds its middle 80 %.",
    )


def predictors_section(settings: Predictors, samples: Samples) -> Section:
    pictures = [_mean(samples, each) for each in settings.means]
    if len(names := list(dict.fromkeys(settings.correlations))) > 1:
        values = pd.DataFrame({name: samples.numbers(name) for name in names}).corr().to_numpy()
        caption = "Pearson correlations. Of two predictors that are alike, trees may take either."
        pictures.insert(0, Picture("correlations", partial(correlation_chart, names, values), caption))
    opening = f"From all {len(samples):,} rows, for training and testing together."
    return Section("The predictors", [opening, *pictures] if pictures else [])
