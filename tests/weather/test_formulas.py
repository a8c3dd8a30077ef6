import inspect

import metpy.calc as mp
import numpy as np
import pytest
from metpy.units import units
from numpy.testing import assert_allclose, assert_array_equal

from stormgrove import weather

KNOT = 0.514444
rng = np.random.default_rng(0)
T, P = rng.uniform(255, 303, 300), rng.uniform(60_000, 102_000, 300)
TD = T - rng.uniform(0, 20, 300)
U, V = rng.normal(0, 15, (2, 300))
t, p, td, u, v = T * units.K, P * units.Pa, TD * units.K, U * units("m/s"), V * units("m/s")
q, rh = mp.specific_humidity_from_dewpoint(p, td), mp.relative_humidity_from_dewpoint(t, td)
r = mp.mixing_ratio_from_specific_humidity(q)
Q, RH = q.m_as(""), rh.m_as("percent")

# MetPy's saturation curve is Ambaum's, which differs from Bolton's by some tenths of a percent.
AGAINST_METPY = [
    (weather.relative_humidity_from_dewpoint, (T, TD), RH, 6e-3),
    (weather.dewpoint_from_relative_humidity, (T, RH), TD, 3e-4),
    (weather.dewpoint_from_specific_humidity, (Q, P), TD, 3e-4),
    (weather.specific_humidity_from_dewpoint, (TD, P), Q, 6e-3),
    (weather.specific_humidity_from_mixing_ratio, (r.m,), Q, 1e-6),
    (weather.mixing_ratio_from_specific_humidity, (Q,), r.m, 1e-6),
    (weather.mixing_ratio_from_dewpoint, (TD, P), r.m, 6e-3),
    (weather.virtual_temperature, (T, Q), mp.virtual_temperature(t, r).m, 1e-6),
    (weather.potential_temperature, (T, P), mp.potential_temperature(p, t).m, 1e-6),
    (weather.temperature_from_potential_temperature, (mp.potential_temperature(p, t).m, P), T, 1e-6),
    (
        weather.equivalent_potential_temperature,
        (T, Q, P),
        mp.equivalent_potential_temperature(p, t, td).m,
        3e-3,
    ),
    (weather.vertical_velocity, (U, T, P, Q), mp.vertical_velocity(U * units("Pa/s"), p, t, r).m, 1e-5),
    (weather.wind_speed, (U, V), mp.wind_speed(u, v).m, 1e-6),
    (weather.wind_direction, (U, V), mp.wind_direction(u, v).m, 1e-4),
    (weather.wind_direction_sine, (U, V), np.sin(mp.wind_direction(u, v)).m, 1e-5),
    (weather.wind_direction_cosine, (U, V), np.cos(mp.wind_direction(u, v)).m, 1e-5),
]


@pytest.mark.parametrize(("formula", "given", "expected", "tolerance"), AGAINST_METPY)
def test_formulas_agree_with_metpy(formula, given, expected, tolerance):
    assert_allclose(formula(*given), expected, rtol=tolerance)


def test_indices_agree_with_metpy_over_many_blocks():
    cape, helicity, shear, base = np.random.default_rng(1).uniform(0, [4000, 500, 40, 2500], (300, 500, 4)).T
    energy, speed = units("J/kg"), units("m/s")
    expected = mp.supercell_composite(cape * energy, helicity * energy, shear * speed).m
    assert_allclose(weather.supercell_composite(cape, helicity, shear), expected, rtol=1e-5)
    expected = mp.significant_tornado(cape * energy, base * units.m, helicity * energy, shear * speed).m
    assert_allclose(weather.significant_tornado(cape, base, helicity, shear), expected, atol=1e-5)


BY_HAND = [
    (weather.supercell_composite, (2500, 125, 50 * KNOT), 6.25),
    (weather.supercell_composite, (2500, 125, 25, -80), 3.125),
    (weather.supercell_composite, (2500, 125, 25, 80), 3.125),
    (weather.supercell_composite, (2500, 125, 9.9, 0), 0),
    (weather.significant_tornado, (3000, 750, 150, 25 * KNOT), 1.28611),
    (weather.significant_tornado, (3000, 750, 150, 20, -125), 1),
    (weather.significant_tornado, (3000, 750, -150, 20, 0), 0),
    (weather.significant_hail, (2000, 0.012, 7, 261.15, 20), 0.96),
    (weather.significant_hail, (650, 0.015, 5, 269.15, 30), 0.06736),
    (weather.significant_hail, (2000, 0.012, 7, 261.15, 20, 1200), 0.48),
    (weather.significant_hail, (2000, 0.012, -1, 261.15, 20), 0),
    (weather.energy_helicity, (1600, 200), 2),
    (weather.cape_ratio, (500, 2000), 0.25),
    (weather.cape_ratio, (0, 0), 1),
    (weather.cape_ratio, (30, 0), 1),
    (weather.critical_angle, (1, 1, 1, 11, 9, 1), 90),
    (weather.critical_angle, (0, 0, 5, 5, -3, 0), 135),
    (weather.critical_angle, (2, 2, 2, 2, -3, -3), 0),
    (weather.maximum_updraft, (1250,), 50),
    (weather.bulk_shear, (1, 1, 4, 5), 5),
    (weather.wind_direction, (0, -5), 360),
    (weather.wind_direction, (-0.0, -5), 360),
    (weather.wind_direction, (0, 0), 0),
    (weather.wind_direction_sine, (0, 0), 0),
    (weather.lapse_rate, (280, 262.5, 3000, 5500), 7),
    (weather.lapse_rate, (280, 279, 1500, 1500), np.nan),
    (weather.lapse_rate, (280, 285, 2000, 1500), np.nan),
    (weather.condensation_height, (300, 292), 1000),
    (weather.mixed_down_gust, (10, 20, 500), 17.5),
    (weather.mixed_down_gust, (10, 20, 1800), 15),
    (weather.friction_gust, (10, 1), 17.71),
]


@pytest.mark.parametrize(("formula", "given", "expected"), BY_HAND)
def test_values_by_hand(formula, given, expected):
    assert_allclose(formula(*given), expected, rtol=1e-4)


@pytest.mark.parametrize(("formula", "given"), [case[:2] for case in BY_HAND + AGAINST_METPY])
def test_any_missing_argument_gives_a_missing_float32(formula, given):
    for name in list(inspect.signature(formula).parameters)[: len(given)]:
        arguments = inspect.signature(formula).bind(*given).arguments | {name: np.full(300, np.nan)}
        result = formula(**arguments)
        assert result.dtype == np.float32
        assert np.isnan(result).all(), name


def test_perfectly_dry_air_is_not_missing():
    assert 150 < weather.dewpoint_from_relative_humidity(250, 0) < 200
    assert weather.equivalent_potential_temperature(280, -1e-7, 100_000) == pytest.approx(280)


def times(*texts):
    return np.array(texts, dtype="datetime64[ns]")


def test_days_from_midwinter():
    found = weather.days_from_date(times("2016-10-01", "2017-01-10T23", "2016-12-31", "2020-03-01", "NaT"))
    assert_array_equal(found, [101, 0, 10, 51, np.nan])


def test_clock_terms():
    stamps = times("2020-12-31T00", "2021-01-01T06", "2021-02-01T12", "NaT")
    assert_array_equal(weather.hour_cosine(stamps), [1, 0, -1, np.nan])
    assert_array_equal(weather.hour_cosine(stamps, peak_hour=6), [0, 1, 0, np.nan])
    assert_array_equal(weather.day_of_year(stamps), [366, 1, 32, np.nan])


def test_sun_elevation_matches_the_worked_example_of_reda_and_andreas():
    # Their zenith of 50.112° includes 0.016° of refraction.
    found = weather.sun_elevation(times("2003-10-17T19:30:30", "NaT"), 39.742476, -105.1786)
    assert_allclose(found, [39.872, np.nan], atol=0.02)
