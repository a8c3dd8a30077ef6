from datetime import datetime

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from stormgrove.report.figures.style import new_figure, plain_log_ticks, styled, wrapped


def written(figure, monkeypatch):
    """Each piece of text that is drawn, and the pixel at which it starts."""
    words = []
    monkeypatch.setattr(
        RendererAgg, "draw_text", lambda _, __, x, y, text, *a, **k: words.append((text, x, y))
    )
    FigureCanvasAgg(figure).draw()
    return sorted(words)


def line(figure, axes):
    axes.plot([-3, 12], [0.2, 0.9])
    axes.set(xlabel="Across\nand more", ylabel="Up")


def logarithmic_twin(figure, axes):
    axes.plot([0, 1], [1, 5000])
    axes.set_yscale("log")
    plain_log_ticks(axes.yaxis)
    axes.twinx().set(ylim=(40, 20), ylabel="Falling")


def stepped_colours(figure, axes):
    figure.colorbar(axes.contourf([[0, 1], [5, 30]], levels=[1, 2, 10, 20], extend="max"), label="Steps")


@pytest.mark.parametrize("fill", [line, logarithmic_twin, stepped_colours])
def test_labels_lie_where_matplotlibs_own_axes_put_them(fill, monkeypatch):
    with styled():
        plain = Figure(figsize=(3.6, 3.3), layout="constrained")
        fill(plain, plain.subplots())
        fill(*(quick := new_figure()))
        ours, theirs = written(quick[0], monkeypatch), written(plain, monkeypatch)
    assert [each[0] for each in ours] == [each[0] for each in theirs]
    assert np.array([each[1:] for each in ours]) == pytest.approx(
        np.array([each[1:] for each in theirs]), abs=10
    )


def test_what_the_tick_labels_leave_out_is_said(monkeypatch):
    with styled():
        figure, axes = new_figure()
        axes.plot([datetime(2024, 1, 10, 3), datetime(2024, 1, 10, 9)], [1e-8, 5e-8])
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.set(xlabel="Time", ylabel="Effect")
        assert {"Effect, × 1e−8", "Time, 2024-Jan-10"} <= {each[0] for each in written(figure, monkeypatch)}


def test_long_names_that_differ_at_the_end_stay_apart():
    first, second = (wrapped("maximum_updraft_helicity_2_to_5_km_" * 2 + end) for end in ("north", "south"))
    assert first.endswith("north")
    assert second.endswith("south")
    assert [len(each) for each in first.split("\n")] == [28, 28]
