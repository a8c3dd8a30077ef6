"""Simulated days of storms, the rule by which they give reports, and what a model makes of them.

Positions are rows and columns of the 80-km grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from ..grids import Grid, named_grid
from .simulation import smooth_noise

BOXES = named_grid("ncep211")
PLAINS = Grid.from_projection(
    {"proj": "lcc", "lat_0": 38.5, "lat_1": 38.5, "lat_2": 38.5, "lon_0": -97.5, "R": 6371229},
    shape=(32, 36),
    first=(31.5, -103.0),
    dx=40_000,
    dy=40_000,
)
"""The grid of the simulated models."""
POINTS = np.stack(BOXES.locate(PLAINS.latitude, PLAINS.longitude), axis=-1)

PLANTED = {
    "hail": "max_updraft_helicity_2_5km",
    "wind": "max_downdraft",
    "tornado": "max_updraft_helicity_0_3km",
}
"""The field that shows the strength behind each hazard."""
REPORT_SCATTER, STORM_RADIUS = 0.9, 0.75
_PATTERNS = 8


@dataclass(frozen=True)
class Day:
    air: np.ndarray
    """Smooth patterns of unit variance, from which the environment is made."""
    centres: np.ndarray
    hours: np.ndarray
    """When each storm peaks, from 12 UTC."""
    strengths: dict[str, np.ndarray]
    """Each storm's peak in every storm field."""

    def rates(self) -> dict[str, np.ndarray]:
        """The rule: how many reports of each hazard every storm gives on average."""
        hail, wind, tornado = (np.abs(self.strengths[field]) for field in PLANTED.values())
        return {
            "hail": 7 * expit((hail - 130) / 18),
            "wind": 7 * expit((wind - 16) / 1.8),
            "tornado": 4 * expit((tornado - 85) / 9),
        }

    def probabilities(self) -> dict[str, np.ndarray]:
        """The true chance of a report in each box. No forecast can beat it, except by luck."""

        def shares(axis: int) -> np.ndarray:
            edges = np.arange(BOXES.shape[axis] + 1) - 0.5
            return np.diff(ndtr((edges - self.centres[:, axis, None]) / REPORT_SCATTER))

        rows, columns = shares(0), shares(1)
        return {name: -np.expm1(-(rows.T * rate) @ columns) for name, rate in self.rates().items()}

    def reports(self, hazard: str, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The hours and positions of one draw of reports."""
        storms = np.repeat(np.arange(len(self.hours)), random.poisson(self.rates()[hazard]))
        positions = self.centres[storms] + random.normal(0, REPORT_SCATTER, (len(storms), 2))
        return self.hours[storms] + random.uniform(-1, 1, len(storms)), positions


def simulated_day(random: np.random.Generator) -> Day:
    """Storms favour unstable air, and rotate more where the shear is strong."""
    air = smooth_noise(random, (_PATTERNS, *PLAINS.shape), 7)
    instability, shear = air[0].ravel(), air[1].ravel()
    liking = expit(3 * instability + shear - 2)
    count = 1 + random.poisson(36 * liking.mean())
    at = random.choice(PLAINS.size, count, p=liking / liking.sum())

    def about(median: float, spread: float, sheared: float = 0) -> np.ndarray:
        return median * np.exp(spread * random.normal(size=count).clip(-2, 2) + sheared * shear[at])

    strengths = {
        "max_updraft_helicity_2_5km": about(95, 0.55, 0.15),
        "max_updraft_helicity_0_3km": about(50, 0.5, 0.15),
        "max_downdraft": -about(12, 0.45),
        "max_updraft": about(25, 0.3),
        "max_reflectivity_1000m": about(50, 0.08),
        "echo_top": about(11_000, 0.12),
    }
    centres = POINTS.reshape(-1, 2)[at] + random.uniform(-0.25, 0.25, (count, 2))
    return Day(air, centres, random.triangular(2, 10, 22, count), strengths)


def member_fields(
    day: Day, ends: np.ndarray, *, error: float, spin: float, random: np.random.Generator
) -> list[dict[str, np.ndarray]]:
    """One member's fields at each of the hours `ends`.

    Its storms are misplaced by about `error` boxes, and their helicity is `spin` times too strong.
    """
    count = len(day.hours)
    centres = day.centres + random.normal(0, error, (count, 2))
    shapes = np.exp(-0.5 * ((POINTS - centres[:, None, None]) ** 2).sum(axis=-1) / STORM_RADIUS**2)
    peaks = {
        name: peak * random.uniform(0.85, 1.15, count) * (spin if "helicity" in name else 1)
        for name, peak in day.strengths.items()
    }
    output_of = np.searchsorted(ends, day.hours)
    air = day.air + 0.3 * smooth_noise(random, day.air.shape, 4)
    outputs = []
    for number, hour in enumerate(ends):
        own, storms = output_of == number, {}
        for name, peak in peaks.items():
            strongest = (shapes[own] * np.abs(peak[own, None, None])).max(axis=0, initial=0)
            # Rounded, as a model's own packing would, so that clear air holds zero.
            storms[name] = np.sign(peak[0]) * strongest.round(1)
        outputs.append(_environment(air, hour, storms["max_downdraft"]) | storms | _echoes(storms))
    return outputs


def _echoes(storms: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    reflectivity = storms["max_reflectivity_1000m"]
    return {
        "reflectivity_1000m": 0.9 * reflectivity,
        "echo_top": np.where(reflectivity >= 18, storms["echo_top"], -999),
    }


def _environment(air: np.ndarray, hour: float, downdraft: np.ndarray) -> dict[str, np.ndarray]:
    instability, shear, helicity, warmth, dryness, cap, lapse, turning = air.clip(-3, 3)
    sun = np.cos((hour - 10) * np.pi / 12)
    cape = np.maximum(1300 + 900 * instability, 0) * (0.8 + 0.2 * sun)
    temperature = 295 + 4 * sun + 2 * warmth + instability - 0.6 * (PLAINS.latitude - 37)
    u, v = 2 * turning, 5 + 2 * helicity
    fields = {
        "surface_pressure": 96_500 + 300 * (PLAINS.longitude + 96) - 200 * shear,
        "temperature_2m": temperature,
        "dewpoint_2m": temperature - np.maximum(7 + 3 * sun + 2 * dryness - 2 * instability, 0.5),
        "most_unstable_cape": cape,
        "surface_cape": cape * expit(1.5 + sun - cap),
        "most_unstable_cin": -30 * np.exp(0.6 * cap),
        "surface_cin": -50 * np.exp(0.6 * cap - 0.5 * sun),
        "lifted_index": 2 - cape / 350 + 0.5 * cap,
        "storm_relative_helicity_0_1km": 110 + 40 * helicity + 30 * shear,
        "storm_relative_helicity_0_3km": 190 + 50 * helicity + 60 * shear,
        "max_wind_speed_10m": 1.3 * np.hypot(u, v) - 0.15 * downdraft,
        "u_wind_10m": u,
        "v_wind_10m": v,
        "u_wind_925hPa": u + 2 + turning,
        "v_wind_925hPa": v + 6 + 2 * helicity,
        "u_wind_500hPa": u + 19 + 5 * shear,
        "v_wind_500hPa": v + 3 * turning,
        "u_storm_motion": u + 11 + 2 * shear,
        "v_storm_motion": v - 2 + turning,
        "height_700hPa": 3080 + 15 * warmth,
        "height_500hPa": 5780 + 30 * warmth,
    }
    cooler = {925: 4 + 0.5 * lapse, 850: 8 + 0.7 * lapse, 700: 16 + lapse, 500: 34.5 + 2.5 * lapse}
    for number, (level, fall) in enumerate(cooler.items()):
        aloft = fields[f"temperature_{level}hPa"] = temperature - 4 * sun - fall
        fields[f"dewpoint_{level}hPa"] = aloft - (4 + 3 * number) * np.exp(0.3 * air[4 + number].clip(-3, 3))
    return fields
