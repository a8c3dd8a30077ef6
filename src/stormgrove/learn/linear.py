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
            block = np.column_stack([design[rows], np.ones(len(y[rows]))])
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
    bounds = np.tile([-np.inf, np.inf], (X.shape[1], 1))
    centre, slope, missing = np.zeros((3, X.shape[1]))
    levels = {
        i: np.zeros(len(each.categories)) for i, each in enumerate(features) if each.categories is not None
    }
    # Each column of the design, with the array and position that its coefficient goes to, and a divisor.
    design: list[np.ndarray] = []
    places: list[tuple[np.ndarray, int, float]] = []
    for column, values in enumerate(np.asfortranarray(X).T):
        known = np.isfinite(values)
        if column in levels:
            counts = np.bincount(values[known].astype(np.intp))
            for code in np.argsort(-counts, kind="stable")[: min(MOST_CATEGORIES, np.count_nonzero(counts))]:
                design.append(values == code)
                places.append((levels[column], code, 1.0))
        elif known.any():
            if bounded:
                low, high = np.quantile(
                    values[known][:: 1 + len(y) // 10_000].astype(np.float64), [0.002, 0.998]
                )
                low, high = (low, high) if low < high else (values[known].min(), values[known].max())
                bounds[column] = low - (high - low) / 2, high + (high - low) / 2
                values = values.clip(*bounds[column])
            centre[column] = values[known].mean(dtype=np.float64)
            if np.ptp(values[known]) > 0:
                deviation = values[known].std(dtype=np.float64)
                design.append(np.where(known, (values - centre[column]) / deviation, 0).astype(np.float32))
                places.append((slope, column, deviation))
            if not known.all():
                design.append(~known)
                places.append((missing, column, 1.0))
    matrix = np.array(design, dtype=np.float32).reshape(len(design), len(y)).T
    base, coefficients = solve_glm(matrix, y, link, weight=weight, penalty=penalty)
    for (array, position, divisor), coefficient in zip(places, coefficients, strict=True):
        array[position] = coefficient / divisor
    return Linear(base, centre, slope, missing, levels, bounds if bounded else None)


def constant(value: float, columns: int) -> Linear:
    return Linear(float(value), np.zeros(columns), np.zeros(columns), np.zeros(columns))


def copy_of(column: int, columns: int) -> Linear:
    """One column unchanged, and missing where it is missing."""
    chosen = np.arange(columns) == column
    return Linear(0.0, np.zeros(columns), chosen.astype(np.float64), np.where(chosen, np.nan, 0.0))
