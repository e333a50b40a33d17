import numpy as np
import pytest
import torch

import pdec
from tests.support.runs import HEAT, LOOP, RING, ROD, ROTOR, solved

XS = np.linspace(0, 1, 7)
CLOSE = {"atol": 5e-3}


def heat(x, t):
    return np.sin(np.pi * x) * np.exp(-t)


def test_named_coordinates_broadcast():
    values = solved(HEAT)(x=XS[:, None], t=[0.25, 1])["u"]
    assert isinstance(values, np.ndarray)
    np.testing.assert_allclose(values, heat(XS[:, None], np.array([0.25, 1])), **CLOSE)
    assert solved(HEAT)({"t": 0.5, "x": 0.5})["u"] == pytest.approx(heat(0.5, 0.5), abs=5e-3)


def test_points_give_one_column_a_field_in_any_number():
    points = np.random.default_rng(0).random((20_000, 2))
    np.testing.assert_allclose(solved(HEAT)(points), heat(*points.T)[:, None], **CLOSE)
    assert solved(HEAT)(points[:0]).shape == (0, 1)


def test_tensors_are_differentiable():
    x = torch.linspace(0, 1, 7, requires_grad=True)
    (slope,) = torch.autograd.grad(solved(HEAT)(x=x, t=0.5)["u"].sum(), x)
    np.testing.assert_allclose(slope, np.pi * np.cos(np.pi * XS) * np.exp(-0.5), atol=0.05)
    np.testing.assert_allclose(slope, solved(HEAT).evaluate("u_x", x=XS, t=0.5), atol=1e-5)


def test_a_real_field_stays_real_beside_a_complex_one():
    values = solved(ROTOR)(t=XS)
    np.testing.assert_allclose(values["h"], np.exp(1j * XS), **CLOSE)
    assert values["s"].dtype == np.float64


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_a_point_outside_is_an_error_or_nan(kind):
    points = kind([[1.5, 0.5], [0.0, 0.5], [3.0, 0.0], [float("nan"), 0.0]])
    with pytest.raises(pdec.InputError, match="x = 0, y = 0.5 is outside the domain.*2 more"):
        solved(RING)(points)
    values = solved(RING)(points, outside="nan")[:, 0].tolist()
    assert values[0] == pytest.approx(0.75, abs=0.02) and np.isnan(values[1:]).all()


def test_a_periodic_coordinate_wraps():
    x = np.array([-7.0, 1.0, 20.0])
    np.testing.assert_allclose(solved(LOOP)(x=x)["u"], np.cos(x), **CLOSE)
    np.testing.assert_allclose(solved(LOOP)(x=torch.tensor(x))["u"].detach(), np.cos(x), **CLOSE)


def test_an_expression_needs_only_the_coordinates_that_it_depends_on():
    assert solved(ROD).evaluate("integral(u)") == pytest.approx(4 / np.pi, abs=5e-3)
    totals = solved(HEAT).evaluate("integral(u)", t=[1, 0, 1])
    np.testing.assert_allclose(totals, 2 / np.pi * np.exp([-1, 0, -1]), **CLOSE)


def test_a_vector_lies_along_the_last_axis():
    np.testing.assert_allclose(solved(RING).evaluate("grad(u)", x=[1.5], y=0.5), [[0.5, 1.5]], atol=0.05)


@pytest.mark.parametrize(
    ("points", "coordinates", "words"),
    [
        (None, {"x": 0.5}, "no values are given for `t`"),
        (None, {"x": 0.5, "t": 0, "y": 1}, "`y` is not a coordinate"),
        (None, {"x": XS, "t": XS[:3]}, "do not broadcast"),
        (None, {"x": "left", "t": 0}, "real numbers"),
        (None, {"x": 0, "t": 0, "outside": "clip"}, "outside"),
        (XS, {}, "one column for each of x, t"),
    ],
)
def test_bad_points_are_refused(points, coordinates, words):
    with pytest.raises(pdec.InputError, match=words):
        solved(HEAT)(points, **coordinates)


def test_the_true_error_is_in_the_tolerances_measure():
    x = np.linspace(0, 1, 2001)
    truth = 2 * np.sin(np.pi * x)
    error = np.sqrt(np.mean((solved(ROD)(x=x)["u"] - truth) ** 2)) / truth.std()
    assert solved(ROD).summary["true_errors"]["u"] == pytest.approx(error, rel=0.05)


def test_a_solution_displays_in_a_notebook():
    page = solved(ROD)._repr_html_()
    assert "converged" in page and "data:image/png;base64," in page
    assert solved(ROD).plot("history")._repr_png_().startswith(b"\x89PNG")
