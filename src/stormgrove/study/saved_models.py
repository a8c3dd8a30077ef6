"""Scoring a saved model, on rows that it has not seen."""

from datetime import timedelta

import numpy as np
import pandas as pd

from .. import learn
from ..errors import InputError
from ..tables import Samples


def seen_spans(samples: Samples, fold: learn.Fold) -> list[list[str]]:
    """The stretches of time whose rows trained or calibrated a model, as first and last times."""
    if "time" not in samples.columns:
        return []
    times = samples.columns["time"].iloc[fold.seen].dropna().drop_duplicates().sort_values()
    spans = times.groupby((times.diff() > pd.Timedelta(days=3)).cumsum()).agg(["min", "max"])
    return [[first.isoformat(), last.isoformat()] for first, last in spans.itertuples(index=False)]


def unseen_by(model: learn.Model, samples: Samples, gap: timedelta) -> np.ndarray:
    """A mask of the rows that lie at least `gap` from every time that the model learnt from."""
    unseen = np.ones(len(samples), dtype=bool)
    if "time" in samples.columns:
        times, gap = samples.columns["time"], max(gap, timedelta(seconds=1))
        for first, last in model.provenance.get("seen") or filter(None, [model.period]):
            unseen &= ((times <= pd.Timestamp(first) - gap) | (times >= pd.Timestamp(last) + gap)).to_numpy()
    return unseen


def load_for(path: str, target: learn.Target) -> learn.Model:
    """The saved model, if it forecasts what the target is."""
    model = learn.load_model(path)
    same = model.kind == target.kind
    if same and model.event and target.event:
        ours, theirs = target.event.to(target.unit), model.event.to(model.unit)
        theirs = theirs.to(target.unit) if theirs.unit and target.unit else theirs
        same = ours.comparison == theirs.comparison and abs(ours.value - theirs.value) < 1e-4
    elif same and model.kind == "amount" and model.unit and target.unit:
        same = model.unit == target.unit
    if not same:
        raise InputError(
            f"{path} forecasts {outcome(model)}, but the target {target.name!r} is {outcome(target)}. "
            "Give the recipe the model's own target."
        )
    return model


def outcome(of: learn.Model | learn.Target) -> str:
    name = of.target if isinstance(of, learn.Model) else of.column
    if of.kind == "event":
        return f"the probability of {name} {of.event or ''}".strip()
    return f"the amount of {name}" + (f" in {of.unit}" if of.unit else "")
