"""From a model's raw blend to probabilities that mean what they say."""

from dataclasses import replace
from typing import Literal

import numpy as np

from ..errors import InputError
from ..tables.sample_table import Samples
from .components import Calibrator, Component, log_odds, sigmoid
from .distribution import fit_distribution
from .linear import constant, solve_glm
from .model import Fallback, Model
from .target import Target

Method = Literal["auto", "isotonic", "logistic"]
# With fewer cases than this of either class, isotonic steps follow noise.
ISOTONIC_CASES = 1000
FEWEST_CASES, CASES_TO_DOUBT = 5, 40


def prior_correction(kept: float) -> Calibrator | None:
    """Undo training on a share `kept` of the non-events' weight: p = βp′/(βp′ − p′ + 1)."""
    return None if kept == 1 else Calibrator(shift=float(np.log(kept)))


def fewer_class(observed: np.ndarray) -> int:
    return int(min(observed.sum(), len(observed) - observed.sum()))


def rising_steps(events: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Isotonic regression: where each step starts, and its level. SciPy's takes far longer to import."""
    starts = np.arange(len(counts))
    while len(rises := np.flatnonzero(np.diff(events / counts, prepend=-1) > 0)) < len(starts):
        starts, events, counts = starts[rises], np.add.reduceat(events, rises), np.add.reduceat(counts, rises)
    return starts, events / counts


def fit_calibrator(
    blend: np.ndarray, observed: np.ndarray, method: Method, *, takes_log_odds: bool = False
) -> Calibrator:
    """From forecasts of rows that the model did not see."""
    if method == "isotonic" or (method == "auto" and fewer_class(observed) >= ISOTONIC_CASES):
        plain = Calibrator(takes_log_odds=takes_log_odds)
        knots, place, counts = np.unique(plain(blend), return_inverse=True, return_counts=True)
        starts, levels = rising_steps(np.bincount(place, observed), counts)
        ends = np.union1d(starts, np.append(starts[1:], len(knots)) - 1)
        return replace(plain, knots=knots[ends], levels=levels[np.searchsorted(starts, ends, "right") - 1])
    odds = blend if takes_log_odds else log_odds(blend)
    # Platt's softened labels keep the fit finite where the classes do not overlap.
    events = observed.sum()
    soft = np.where(observed > 0, (events + 1) / (events + 2), 1 / (len(observed) - events + 2))
    shift, (slope,) = solve_glm(odds[:, None], soft, "logistic")
    if slope <= 0:  # no skill on these rows; never turn the forecast upside down
        shift, slope = float(log_odds(soft.mean())), 0.0
    if method == "auto":
        # Few cases move the slope only part of the way from 1, unless the forecasts are bold enough to judge.
        evidence, chance = fewer_class(observed) * max(1, odds.var()), sigmoid(slope * odds + shift)
        turn = (1 - slope) * CASES_TO_DOUBT / (CASES_TO_DOUBT + evidence)
        slope, shift = slope + turn, shift - turn * np.average(odds, weights=chance * (1 - chance) + 1e-12)
    return Calibrator(float(slope), float(shift), takes_log_odds)


def recalibrate(model: Model, samples: Samples, target: Target, *, method: Method = "auto") -> Model:
    """The same trees with their probabilities, or their amounts and quantiles, fitted again to new rows.

    The model must not have been trained on the rows. Its stored scores no longer apply, and are dropped.
    """
    if target.kind != model.kind:
        raise InputError(f"The model forecasts an {model.kind}, but {target.name!r} is an {target.kind}.")
    observed, X = target.observed(samples), model.matrix(samples)
    apart = model.falls_back(X)
    # Rows that all take the portable model, as at new sites, can tell nothing of the other.
    main = model if len(X) and apart.all() else _recalibrated(model, X[~apart], observed[~apart], method)
    if model.fallback:
        plain = _recalibrated(model.portable(), X, observed, method)
        fallback = Fallback(plain.components, plain.calibrator, plain.distribution, model.fallback.gate)
        main = replace(main, fallback=fallback)
    record: dict[str, int | str] = {"rows": int(np.isfinite(observed).sum())}
    if "time" in samples.columns:
        record |= {"from": str(samples.columns["time"].min()), "to": str(samples.columns["time"].max())}
    return replace(main, scores={}, history=model.history | {"recalibration": record})


def _recalibrated(model: Model, X: np.ndarray, observed: np.ndarray, method: Method) -> Model:
    blend = model.blend(X)
    known = np.isfinite(observed) & np.isfinite(blend)
    X, blend, observed = X[known], blend[known], observed[known]
    if (fewer_class(observed) if model.kind == "event" else len(observed) // 4) < FEWEST_CASES:
        needed = (
            f"{FEWEST_CASES} events and {FEWEST_CASES} non-events" if model.kind == "event" else "20 rows"
        )
        raise InputError(f"Recalibration needs at least {needed} that the model can forecast. Add rows.")
    if model.kind == "event":
        takes_log_odds = bool(model.calibrator and model.calibrator.takes_log_odds)
        return replace(
            model, calibrator=fit_calibrator(blend, observed, method, takes_log_odds=takes_log_odds)
        )
    slope = max(float(np.cov(blend, observed)[0, 1] / blend.var(ddof=1)), 0.0) if np.ptp(blend) else 1.0
    shift = observed.mean() - slope * blend.mean()
    scaled = [replace(component, weight=slope * component.weight) for component in model.components]
    floor = model.floor if observed.min() >= 0 else None
    moved = Component(constant(shift, X.shape[1]), name="recalibration")
    model = replace(model, components=(*scaled, moved), floor=floor)
    if model.distribution is None:
        return model
    spread = model.distribution.spread
    forecast, spreads = model.calibrate(slope * blend + shift), spread.output(X) if spread else None
    return replace(
        model, distribution=fit_distribution(forecast, observed, floor=floor, spread=spread, spreads=spreads)
    )
