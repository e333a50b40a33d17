"""What is claimed of sources, points, layers and tails that no patch can hold whole. Each truth is a closed form."""

import numpy as np
import pytest

import pdec
from benchmarks.verdicts.truths import Range, grid
from pdec.runtime.estimation.patches import check
from tests.support.compiled import problem_of

CLOCK = "time t in [0, 1]\nfield u(t)\n"
LINE = "space x in [0, 1]\nfield u(x)\n"
PLANE = "space x in [0, 1], y in [0, 1]\nfield u(x, y)\n"
HALF = "space x in [0, inf]\nfield u(x)\n"


def error_of(solution, truth, **ranges):
    points = grid(**ranges)
    return points.error(solution(points.coordinates), {"u": truth(**points.coordinates)})


@pytest.mark.parametrize("instant, tolerance", [(0.4, 1e-4), (0.4, 1e-6), (0, 1e-6)])
def test_the_estimate_counts_the_spreading_of_a_delta(instant, tolerance):
    solution = pdec.train(CLOCK + f"(1 + u)*u' = 1 + 3*delta(t - {instant})\nu(0) = 0", tolerance=tolerance)
    error = error_of(solution, lambda t: np.sqrt(1 + 2 * t + 6 * (t > instant)) - 1, t=Range(0, 1, [(instant, 1e-10)]))
    assert solution.summary["converged"] == (error < tolerance) == (tolerance == 1e-4)
    assert 1 / 2 < solution.summary["estimated_error"] / error < 5
    assert solution.summary["converged"] or "Gaussian" in solution.summary["reason"]


def test_a_release_on_the_whole_line_has_a_scale_of_its_own_size():
    head = "space x in [-inf, inf]\ntime t in [0, 1]\nfield u(x, t)\nu_t = u_xx\nu(-inf, t) = u(inf, t) = 0\n"
    (output,) = problem_of(head + "u(x, 0) = 5*delta(x - 0.3)").manifest["layout"]["outputs"]
    assert 0.5 < output["scale"] < 50


def test_a_beam_on_a_stiff_bed_is_solved():
    spec = LINE + "u'''' + 4e8*u = delta(x - 0.5)\nu = 0 on boundary\nu' = 0 on boundary"
    solution = pdec.train(spec, tolerance=1e-6)

    def truth(x):
        z = 100 * abs(x - 0.5)
        return np.exp(-z) * (np.cos(z) + np.sin(z)) / 8e6

    assert solution.summary["converged"] and error_of(solution, truth, x=Range(0, 1, [(0.5, 0.01)])) < 1e-6


@pytest.mark.parametrize("value", [0.3, 0.35, 1])
def test_a_value_at_a_point_cannot_overrule_the_boundary(value):
    solution = pdec.train(PLANE + f"lap(u) = 0\nu = x on boundary\nu(0.3, 0.4) = {value}", tolerance=1e-2, steps=40)
    assert solution.summary["converged"] == (value == 0.3)
    assert value == 0.3 or solution.outcome.notes[0].span.line == 5 and "contradict" in solution.outcome.notes[0].hint


def test_a_thin_layer_that_a_condition_feeds_is_followed():
    head = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\nu_t = 1 + 1e-5*u_xx\nu(x, 0) = 5e-7*exp(-1200*x)\n"
    solution = pdec.train(head + "u_x(0, t) = -1200*(u(0, t) - t)\nu_x(1, t) = 0", tolerance=1e-3)
    ranges = {"x": Range(0, 1, [(0, 1e-3)]), "t": Range(0, 1)}
    assert solution.summary["converged"]
    assert error_of(solution, lambda x, t: t + 5e-7 * np.exp(14.4 * t - 1200 * x), **ranges) < 1e-3


@pytest.mark.parametrize("form", ["(k*u')' = 0\nu(0) = 0\nu(1) = 1", "u' = 1/k\nu(0) = 0"])
def test_a_coefficient_that_nearly_cancels_is_resolved(form):
    solution = pdec.train(LINE + "let k = 1 - 0.999999*exp(-((x - 0.6)/1e-3)^2)\n" + form, tolerance=1e-4)
    places = np.linspace(0.025, 0.975, 20)

    def resistance(end):
        return Range(0, end, [(0.6, 1e-6)]).integral(lambda x: 1 / (1 - 0.999999 * np.exp(-1e6 * (x - 0.6) ** 2)))

    truth = np.array([*map(resistance, places)]) / (resistance(1) if "u(1)" in form else 1)
    assert solution.summary["converged"] and abs(solution(x=places)["u"] - truth).max() < 2e-4 * truth.std()


def test_a_thin_layer_that_an_interface_feeds_is_followed():
    head = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\nu(x, 0) = 3e-6*exp(-1200*abs(x - 0.37))\n"
    spec = head + "u_t = 1e-5*u_xx + 1 + 0.024*(u - t)*delta(x - 0.37)\nu_x = 0 on boundary"
    found = pdec.train(spec, tolerance=1e-2)(x=0.37, t=1)["u"]
    assert found == pytest.approx(1 + 3e-6 * np.exp(14.4), rel=1e-2)


def test_a_slow_tail_is_not_hidden_by_a_quick_one():
    spec = HALF + "((1 + x)^1.1*u')' = (1 + x)^0.1*exp(-x)*(x - 0.1)\nu(0) = 1.05\nu(inf) = 0"
    solution = pdec.train(spec, tolerance=1e-2)
    error = error_of(solution, lambda x: np.exp(-x) + 0.05 * (1 + x) ** -0.1, x=Range(0, 20))
    assert error < (3e-2 if solution.summary["converged"] else 1e-1)


@pytest.mark.parametrize("lines", ["u_t = 5000*u_xx + 1\nu = x + t on boundary", "u_t + 1e4*u_x = 1\nu(0, t) = t"])
def test_a_start_is_missed_however_quickly_it_would_be_forgotten(lines):
    spec = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\n" + lines
    assert "nothing fixes the starting state" in pdec.train(spec).summary["reason"]


def test_a_tail_that_outlasts_the_narrowest_patch_does_not_converge():
    solution = pdec.train(HALF + "((1 + x)^1.2*u')' = 0\nu(0) = 1\nu(inf) = 0", tolerance=1e-2)
    error = error_of(solution, lambda x: (1 + x) ** -0.2, x=Range(0, 20))
    assert not solution.summary["converged"] and 1 / 2 < solution.summary["estimated_error"] / error < 5


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4])
def test_the_largest_error_counts_the_end_of_a_slow_tail(tolerance):
    solution = pdec.train(HALF + "u' = -0.2*(1 + x)^(-1.2)\nu(0) = 1", tolerance=tolerance)
    assert solution.summary["largest_errors"]["u"]["error"] == pytest.approx(solution(x=np.inf)["u"], rel=0.3)


@pytest.mark.parametrize(
    "lines, words",
    [
        ("caputo(u, t, 0.5) = -u", "starting state"),
        ("caputo(u, t, 0.5) = 1 - u", "starting state"),
        ("caputo(u, t, 1.5) = -u\nu'(0) = 0", "starting state"),
        ("caputo(u, t, 1.5) = -u\nu(0) = 0", "initial velocity"),
        ("caputo(u, t, 1.2) = 1 - u\nu(0) = 2", "initial velocity"),
        ("field v(t)\nu = caputo(v, t, 0.5)\nv = t^2", "below the tolerance"),
    ],
)
def test_a_fractional_equation_is_told_which_condition_it_lacks(lines, words):
    assert words in pdec.train(CLOCK + lines, tolerance=1e-2).summary["reason"]


def test_an_estimate_that_the_check_before_has_lowered_still_bounds_the_error(monkeypatch):
    factors, lowered = [], check.lowered
    monkeypatch.setattr(check, "lowered", lambda *own: factors.append(own[0] / lowered(*own)) or lowered(*own))
    cube = "space x in [0, 1], y in [0, 1], z in [0, 1]\nfield u(x, y, z)\nlet w = (x^2 + y^2 + z^2)^0.6\n"
    summary = pdec.train(cube + "lap(u) = lap(w)\nu = w on boundary\nexact u = w").summary
    assert factors[0] == 1 < factors[-1] <= 2
    assert summary["converged"] and summary["true_errors"]["u"] < summary["estimated_error"]
