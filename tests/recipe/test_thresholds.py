import random
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stormgrove.errors import InputError
from stormgrove.recipe.base import format_duration, parse_duration
from stormgrove.recipe.thresholds import Threshold
from stormgrove.recipe.units import convert


@pytest.mark.parametrize("text", ["<=0 degC", " ≤ 0 °C", "<= 32 F", "=< 273.15 K", "<=−0.0c"])
def test_freezing_however_it_is_typed(text):
    kelvin = np.array([273.1, 273.15, 273.16, np.nan], dtype=np.float32)
    assert Threshold.parse(text).holds(kelvin, "K").tolist() == [True, True, False, False]


def test_58_mph_passes_50_knots_and_57_does_not():
    speeds = np.array([58, 57]) * 0.44704
    assert Threshold.parse(">= 50 kt").holds(speeds, "m/s").tolist() == [True, False]


@pytest.mark.parametrize("text", ["0", "<= 0,5", ">= 1.2.3", "below freezing", "<= nan", ">" + "9" * 400])
def test_malformed_thresholds_are_refused(text):
    with pytest.raises(InputError, match="not a threshold"):
        Threshold.parse(text)


def test_a_unit_needs_a_column_of_the_same_kind():
    with pytest.raises(InputError, match="not known"):
        Threshold.parse("<= 0 degC").holds([1.0])
    with pytest.raises(InputError, match="cannot be converted"):
        Threshold.parse("<= 0 degC").holds([1.0], "m/s")


@given(st.text("<>=-.,0129e mk/*^()%°C", max_size=14))
def test_any_text_gives_a_threshold_that_round_trips_or_an_input_error(tail):
    try:
        threshold = Threshold.parse(">1" + tail).to("m")
    except InputError:
        return
    assert Threshold.parse(str(threshold)).value == pytest.approx(threshold.value)


def test_units_as_files_spell_them():
    assert convert(1.0, "W m-2", "W/m²") == pytest.approx(1)
    assert convert(1.0, "in", "mm") == pytest.approx(25.4)
    with pytest.raises(InputError, match="not a known unit"):
        convert(1.0, "m**9**9**9", "m")


@given(st.integers(-(10**6), 10**6))
def test_durations_round_trip(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))).total_seconds() == seconds


def test_mistyped_thresholds_are_refused_or_keep_their_meaning_when_stored():
    chance, accepted = random.Random(0), 0
    pieces = [
        *"<>=!≤≥−+-.,0159eE /*^%°µ²⁻٣_()\n\0",
        "e99",
        "nan",
        "inf",
        "degC",
        "dB",
        "m-9",
        "m0",
        "delta_",
        "",
    ]
    for _ in range(4000):
        text, unit = chance.choice(
            [
                ("<= 0 degC", "K"),
                (">= 17.5 m/s", "kt"),
                ("> 1e-3 kg m-2", "g/m^2"),
                ("!= 50 %", "1"),
                ("< 2", "mm"),
            ]
        )
        for _ in range(chance.randint(1, 3)):
            at = chance.randint(0, len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 2) :]
        try:
            threshold = Threshold.parse(text)
            limit = threshold.to(unit).value
        except InputError:
            continue
        accepted += 1
        assert np.isfinite(limit), text
        again = Threshold.parse(str(threshold))
        assert (again.comparison, again.to(unit).value) == (threshold.comparison, pytest.approx(limit)), text
        assert not threshold.holds([np.nan], unit).any(), text
    assert accepted > 200
