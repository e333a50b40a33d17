"""Slender elastic bodies and other soft problems, against beam theory and closed forms."""

import numpy as np
import pytest
from scipy import optimize, special

import pdec

STRESS = """
field u(x, y), v(x, y)
let G = grad([u, v])
let S = E/2.6*(G + transpose(G)) + 0.3*E/0.91*div([u, v])*[[1, 0], [0, 1]]
div(S) = 0
u = v = 0 on x = 0
dot(normal, S) = 0 on y = 0, y = 1
"""


def cantilever(length, modulus="const E = 1000"):
    spec = f"space x in [0, {length}], y in [0, 1]\n{modulus}{STRESS}"
    return spec + f"dot(normal, S) = [0, -6*y*(1 - y)] on x = {length}\n"


def deflection(x, length):
    """Of Euler and Bernoulli. Shear and the clamp change it by less than (thickness/length)²."""
    return -12 / 1000 * x**2 * (3 * length - x) / 6


@pytest.mark.parametrize("length", [30, 100])
def test_a_cantilever_bends_as_a_beam(length):
    solution, x = pdec.train(cantilever(length), tolerance=1e-3), np.linspace(0, length, 9)
    assert solution.summary["converged"]
    found, tip = solution.evaluate("v", x=x, y=0 * x + 0.5), -deflection(length, length)
    np.testing.assert_allclose(found, deflection(x, length), atol=1e-3 * tip)


def test_a_modulus_is_found_from_a_cantilevers_deflection():
    x = np.array([20.0, 40.0])
    spec = cantilever(40, "infer E = 700") + 'data "tip.csv" noise 0.3'
    solution = pdec.train(spec, data={"tip.csv": {"x": x, "y": 0 * x + 0.5, "v": deflection(x, 40)}})
    assert solution.summary["converged"] and solution.evaluate("E") == pytest.approx(1000, rel=1e-3)


@pytest.mark.parametrize("thickness", [5e-4, 1e-5])
def test_a_thin_fin_with_an_unknown_constant_is_not_taken_for_open(thickness):
    spec = f"space x in [0, 0.3], y in [0, {thickness}]\nfield T(x, y)\ninfer m = 7\nlap(T) = 0\nT = 1 on x = 0\n"
    spec += f'dn(T) = 0 on x = 0.3, y = 0\ndn(T) = -m^2*{thickness}*T on y = {thickness}\ndata "T.csv" noise 1e-3'
    x = np.array([0.05, 0.1, 0.2, 0.3])
    solution = pdec.train(spec, data={"T.csv": {"x": x, "y": 0 * x, "T": np.cosh(10 * (0.3 - x)) / np.cosh(3)}})
    assert solution.summary["converged"] and not solution.summary["notes"]
    assert solution.evaluate("m") == pytest.approx(10, rel=1e-3)


def test_a_clamped_round_plate_has_its_lowest_frequency():
    spec = "space r in [0, 0.005] radial\nfield w(r)\ninfer omega = 8000\n1.8e-4*lap(lap(w)) = 0.39*omega^2*w\n"
    solution = pdec.train(spec + "w(0.005) = w'(0.005) = 0\nw(0) = 1")
    root = optimize.brentq(lambda k: special.j0(k) * special.i1(k) + special.i0(k) * special.j1(k), 2, 4)
    assert solution.summary["converged"]
    assert solution.evaluate("omega") == pytest.approx((root / 0.005) ** 2 * (1.8e-4 / 0.39) ** 0.5, rel=1e-5)


def test_a_pipe_under_pressure_is_as_lame_found_to_a_tight_tolerance():
    spec = "space x in [0, 1], y in [0, 1]\nshape bore = disk([0, 0], 0.55)\nshape rim = disk([0, 0], 1)\n"
    spec += "domain rim - bore\nfield u(x, y), v(x, y)\nlet G = grad([u, v])\n"
    spec += "let S = G + transpose(G) + 1.5*div([u, v])*identity\ndiv(S) = 0\n"
    spec += "dot(normal, S) = -normal on bore\ndot(normal, S) = 0 on rim\nu = v_x = 0 on x = 0\nv = u_y = 0 on y = 0"
    solution, r = pdec.train(spec, tolerance=1e-6), np.linspace(0.56, 0.99, 9)
    assert solution.summary["converged"]
    outward = 0.55**2 / (1 - 0.55**2) * (r / 5 + 1 / (2 * r))
    np.testing.assert_allclose(solution.evaluate("u", x=0.8 * r, y=0.6 * r), 0.8 * outward, rtol=3e-6)
