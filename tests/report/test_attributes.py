import numpy as np
import pytest

from stormgrove.report.figures.probability import attributes_diagram
from stormgrove.report.figures.style import styled
from stormgrove.verification.curves import Reliability


@pytest.mark.parametrize("count", [3, 1000])
def test_the_diagram_fills_its_figure_whether_all_bins_are_thin_or_none(count):
    middles = np.array([0.25, 0.75])
    curve = Reliability(np.array([0, 0.5, 1]), np.full(2, count), middles, middles)
    with styled():
        figure = attributes_diagram({"Model": curve}, {}, 0.5)
        figure.draw_without_rendering()
    assert figure.axes[0].get_position().height > 0.5
