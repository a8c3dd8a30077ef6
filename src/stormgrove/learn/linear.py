"""Logistic regression, and Gaussian GLMs with identity and log link."""

import numpy as np

from ..errors import InputError
from ..tables.sample_table import Feature
from .components import Linear, Link, log_loss, log_odds, sigmoid

# Rarer categories share the term of a missing value.
MOST_CATEGORIES = 200
_CHUNK = 16_384


def solve_glm(
    design: np.ndarray, y: np.ndarray, link: Link, *, weight: np.ndarray | None = None, penalty: float = 1e-3
) -> tuple[float, np.ndarray]:
    """The intercept and coefficients, by Newton steps, with a ridge penalty on the coefficients.

    The logistic link minimises log loss; the others minimise squared error on the scale of `y`.
    """
    weight = np.ones(len(y)) if weight is None else weight
    mean = np.average(y, weights=weight)
    if link == "log" and mean <= 0:
        raise InputError(f"A log link needs amounts above 0, but their mean is {mean:g}. Use 'glm-identity'.")
    # A ridge must not depend on the unit of the amounts.
    ridge = np.append(np.full(design.shape[1], max(penalty, 1e-9) * (mean**2 if link == "log" else 1)), 0.0)
    beta = np.zeros(len(ridge))
    beta[-1] = mean if link == "identity" else np.log(mean) if link == "log" else log_odds(mean)

    def evaluate(beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, gradient, curvature = ridge @ beta**2 / 2, ridge * beta, np.diag(ridge)
        for start in range(0, len(y), _CHUNK):
            rows = slice(start, start + _CHUNK)
            block = np.ones((len(y[rows]), len(beta)), order="F")
            block[:, :-1] = design[rows]
            losses, slopes, bends = _derivatives(block @ beta, y[rows], link)
            loss += weight[rows] @ losses
            gradient = gradient + (weight[rows] * slopes) @ block
            block *= np.sqrt(weight[rows] * bends)[:, None]
            curvature += block.T @ block
        return loss, gradient, curvature

    loss, gradient, curvature = evaluate(beta)
    for _ in range(60):
        step = np.linalg.lstsq(curvature, gradient, rcond=1e-14)[0]
        if link == "identity" or step @ gradient <= 1e-10 * loss:
            beta = beta - step
            break
        for _ in range(30):
            if (trial := evaluate(beta - step))[0] <= loss:
                break
            step /= 2
        else:
            break
        beta, (loss, gradient, curvature) = beta - step, trial
    return float(beta[-1]), beta[:-1]


def _derivatives(raw: np.ndarray, y: np.ndarray, link: Link) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's loss, and its first and expected second derivative in the raw output."""
    if link == "logistic":
        probability = sigmoid(raw)
        return log_loss(raw, y), probability - y, probability * (1 - probability)
    mean = np.exp(np.minimum(raw, 100)) if link == "log" else raw
    rise = mean if link == "log" else np.ones(len(y))
    return (mean - y) ** 2 / 2, (mean - y) * rise, rise**2


def fit_linear(
    X: np.ndarray,
    y: np.ndarray,
    features: tuple[Feature, ...],
    link: Link,
    *,
    weight: np.ndarray | None = None,
    penalty: float = 1e-3,
    bounded: bool = False,
) -> Linear:
    """Numbers are standardised, a missing value gets a term of its own, and so does each category.

    If `bounded`, values count only up to half the usual range beyond either end of it.
    """
    values = np.array(X.T, dtype=np.float32, order="C")
    absent = ~np.isfinite(values)
    values[absent] = np.nan
    text = {column: each.categories for column, each in enumerate(features) if each.categories is not None}
    common = {column: _commonest(values[column]) for column in text}
    indicators = [values[column] == codes[:, None] for column, codes in common.items()]
    values[[*text]], absent[[*text]] = np.nan, True

    bounds = _bounds(values) if bounded else None
    if bounds is not None:
        values.clip(*bounds.T[..., None].astype(np.float32), out=values)
    varied, counts = (
        np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1),
        len(y) - absent.sum(axis=1),
    )
    values[absent] = 0
    centre = values.sum(axis=1, dtype=np.float64) / np.maximum(counts, 1)
    values -= centre[:, None]
    values *= ~absent
    deviation = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64)[varied] / counts[varied])
    gappy = (counts > 0) & (counts < len(y))
    parts = [values[varied], absent[gappy], *indicators]
    parts[0] /= deviation[:, None]

    base, found = solve_glm(np.concatenate(parts).T, y, link, weight=weight, penalty=penalty)
    slopes, gaps, *terms = np.split(found, np.cumsum([len(part) for part in parts[:-1]]))
    slope, missing = np.zeros((2, len(values)))
    slope[varied], missing[gappy] = slopes / deviation, gaps
    levels = {column: np.zeros(len(categories)) for column, categories in text.items()}
    for (column, codes), own in zip(common.items(), terms, strict=True):
        levels[column][codes] = own
    return Linear(base, centre, slope, missing, levels, bounds)


def _commonest(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]


def _bounds(values: np.ndarray) -> np.ndarray:
    """Columns by 2, from values that lie columns by rows; infinite for a column without any."""
    ordered = np.sort(values[:, :: 1 + values.shape[1] // 10_000], axis=1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)
    usual = np.take_along_axis(ordered, np.outer(last, [0.002, 0.998]).round().astype(np.intp), axis=1)
    whole = np.column_stack([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)])
    low, high = np.where(usual[:, :1] < usual[:, 1:], usual, whole).T.astype(np.float64)
    bounds = np.column_stack([low - (high - low) / 2, high + (high - low) / 2])
    return np.where(np.isnan(bounds), [-np.inf, np.inf], bounds)


def constant(value: float, columns: int) -> Linear:
    return Linear(float(value), np.zeros(columns), np.zeros(columns), np.zeros(columns))


def copy_of(column: int, columns: int) -> Linear:
    """One column unchanged, and missing where it is missing."""
    chosen = np.arange(columns) == column
    return Linear(0.0, np.zeros(columns), chosen.astype(np.float64), np.where(chosen, np.nan, 0.0))
