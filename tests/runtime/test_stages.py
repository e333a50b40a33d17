"""Marches through two or more dimensions, which are solved at Radau's nodes in time."""

import numpy as np
import pytest

import pdec
from pdec.runtime.models.patches.basis import radau
from pdec.runtime.residuals.patches.stages import Instant
from pdec.runtime.solvers.anderson import Anderson

SQUARE = "space x in [0, 1], y in [0, 1]\ntime t in [0, 1]\n"
X, Y, Z, T = np.random.default_rng(0).uniform(0, 1, (4, 400))


def error(solution, name, truth, **more):
    return np.std(solution.evaluate(name, x=X, y=Y, t=T, **more) - truth) / np.std(truth)


def train(text, tolerance=1e-4):
    return pdec.train(pdec.compile(text), tolerance=tolerance)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_radaus_rule_has_its_order(count):
    nodes, weights = radau(count)
    assert nodes[-1] < 1
    assert weights @ nodes ** (2 * count - 2) == pytest.approx(1 / (2 * count - 1), abs=1e-6)


def test_anderson_solves_a_linear_system_on_which_plain_iteration_diverges():
    rng = np.random.default_rng(0)
    matrix, right, x, anderson = (
        3 * np.eye(6) + rng.normal(size=(6, 6)),
        rng.normal(size=6),
        np.zeros(6),
        Anderson(6, 9),
    )
    for _ in range(9):
        x = anderson.mixed(x + right - matrix @ x, right - matrix @ x)
    assert x == pytest.approx(np.linalg.solve(matrix, right), abs=1e-6)


@pytest.mark.parametrize(
    ("source", "total"), [("(x*y if t > 0.2 else 0)", 0.2), ("2*delta(x - 0.3)*delta(y - 0.5)*delta(t - 0.2)", 2)]
)
def test_a_field_that_is_exactly_zero_until_a_source_sets_in(source, total):
    solution = train(f"{SQUARE}field u(x, y, t)\nu_t = 0.1*lap(u) + {source}\nu = 0 on t = 0\ndn(u) = 0 on boundary")
    assert solution.summary["converged"]
    assert solution.evaluate("integral(u)", t=1) == pytest.approx(total, rel=1e-4)


def test_a_nonlinear_front(monkeypatch):
    stepped, step = [], Instant.step
    monkeypatch.setattr(Instant, "step", lambda *given: stepped.append(1) or step(*given))
    front = "let w = 1/(1 + exp((x + y - t)/0.2))\n"
    solution = train(
        f"{SQUARE}field u(x, y, t)\n{front}u_t + u*(u_x + u_y) = 0.1*lap(u)\nu = w on t = 0\nu = w on boundary"
    )
    assert solution.summary["converged"] and stepped
    assert error(solution, "u", 1 / (1 + np.exp((X + Y - T) / 0.2))) < 1e-4


def test_a_pressure_which_has_no_start():
    solution = train(
        f"{SQUARE}field u(x, y, t), v(x, y, t), p(x, y, t)\nlet U = [u, v]\n"
        "U_t + dot(U, grad(U)) + grad(p) = 0.5*lap(U)\ndiv(U) = 0\n"
        "let W = [-cos(x)*sin(y), sin(x)*cos(y)]*exp(-t)\nU = W on t = 0\nU = W on boundary\np(0, 0, t) = -exp(-2*t)/2",
        1e-3,
    )
    assert solution.summary["converged"]
    assert error(solution, "u", -np.cos(X) * np.sin(Y) * np.exp(-T)) < 1e-3
    assert error(solution, "p", -(np.cos(2 * X) + np.cos(2 * Y)) / 4 * np.exp(-2 * T)) < 1e-3


def test_a_source_that_stops_at_the_end_of_a_slab():
    solution = train(
        f"{SQUARE}field u(x, y, t)\nu_t = lap(u) + (1 if t < 0.3 else 0)\nu = 0 on t = 0\ndn(u) = 0 on boundary"
    )
    assert error(solution, "u", np.minimum(T, 0.3)) < 1e-5


def test_three_dimensions():
    solution = train(
        "space x in [0, 1], y in [0, 1], z in [0, 1]\ntime t in [0, 1]\nfield u(x, y, z, t)\n"
        "let w = sin(x)*cos(y)*sin(z + 1)*exp(-t)\nu_t = lap(u)/3\nu = w on t = 0\nu = w on boundary"
    )
    assert solution.summary["converged"] and solution.summary["network"] == "patches"
    assert error(solution, "u", np.sin(X) * np.cos(Y) * np.sin(Z + 1) * np.exp(-T), z=Z) < 1e-4


@pytest.mark.parametrize(
    "lines",
    [
        "u = x on t = 0\nu = x on boundary\nv = 0 on boundary",
        "u = x on t = 0\nv = 0 on t = 0\nu = x on boundary\nv = 0 on x = 0",
    ],
    ids=["start", "boundary"],
)
def test_a_missing_condition_is_not_converged(lines):
    spec = f"{SQUARE}field u(x, y, t), v(x, y, t)\nu_t = 0.1*lap(u) + v\nv_t = 0.1*lap(v) + u\n{lines}"
    try:
        assert not pdec.train(pdec.compile(spec), max_seconds=10).summary["converged"]
    except pdec.InputError as refusal:
        assert "`v`" in str(refusal)


def test_a_seed_far_below_the_tolerance_is_carried_by_the_iteration():
    lines = "u_t = 1 + 0.1*lap(u) + (14 + 0.2*pi^2)*(u - t)\nu(x, y, 0) = 1e-6*sin(pi*x)*sin(pi*y)\nu = t on boundary"
    solution = train(f"{SQUARE}field u(x, y, t)\n{lines}", 1e-2)
    assert solution.summary["converged"]
    assert error(solution, "u", T + 1e-6 * np.sin(np.pi * X) * np.sin(np.pi * Y) * np.exp(14 * T)) < 1e-3


@pytest.mark.parametrize(
    "lines",
    [
        "field u(x, y, t) complex\nu_t = 1 + 1500*1j*(u - t) + 0.01*lap(u)\nu(x, y, 0) = 0.03",
        "field u(x, y, t)\nu_t + 300*u_x = 1 + 1e-3*lap(u)\nu(x, y, 0) = 0.05*sin(2*pi*x)",
        "field u(x, y, t) complex\nu_t = 1 + 2000*1j*(u - t) + 0.1*exp(2000*1j*t) + 0.01*lap(u)\nu(x, y, 0) = 0",
    ],
    ids=["spin", "drift", "resonance"],
)
def test_an_oscillation_that_long_slabs_would_damp_is_not_claimed(lines):
    torus = "space x in [0, 1] periodic, y in [0, 1] periodic\ntime t in [0, 1]\n"
    solution = pdec.train(torus + lines, tolerance=2e-2, steps=300)
    assert not solution.summary["converged"] and solution.outcome.approximation.span is not None


def test_a_field_without_a_start_has_slabs_short_enough_for_it():
    lines = "u_t = 0.01*lap(u) + 1\nv = u + 0.1*sin(20*t)\nu(x, y, 0) = 0\ndn(u) = 0 on boundary"
    solution = train(f"{SQUARE}field u(x, y, t), v(x, y, t)\n{lines}", 2e-2)
    assert solution.summary["converged"] and error(solution, "v", T + 0.1 * np.sin(20 * T)) < 2e-2
