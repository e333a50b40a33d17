"""Patches against closed forms: each part of the language, and each kind of difficulty."""

import numpy as np
import pytest
from scipy import integrate, special

import pdec
from pdec.runtime.residuals.patches import system
from tests.support.compiled import ROOT

LINE = "space x in [0, 1]\n"
PLATE = "space x in [0, 1], y in [0, 1]\n"
ROD = LINE + "time t in [0, 1]\n"

EXACT = {
    "thin layer": LINE + "field u(x)\n1e-3*u'' = u'\nu(0) = 1\nu(1) = 0\nexact u = 1 - exp((x - 1)/1e-3)",
    "fourth order": PLATE
    + "field w(x, y)\nlet s = sin(pi*x)*sin(pi*y)\nlap(lap(w)) = 4*pi^4*s\nw = lap(w) = 0 on boundary\nexact w = s",
    "slender": "space x in [0, 1], y in [0, 1e-3]\nfield u(x, y)\nlet e = exp(-3*x)*cos(3*y)\nlap(u) = 0\n"
    "u = e on x = 0\ndn(u) = dn(e) on boundary where x > 0\nexact u = e",
    "re-entrant corner": "space x in [-1, 1], y in [-1, 1]\ndomain box - rect([-2, -2], [0, 0])\nfield u(x, y)\n"
    "let e = (x^2 + y^2)^(1/3)*cos(2*atan2(y - x, x + y)/3)\nlap(u) = 0\nu = e on boundary\nexact u = e",
    "sloping sides": PLATE + "domain polygon([0, 0], [1, 0.2], [0.3, 1])\nfield u(x, y)\nlet e = exp(2*x)*sin(2*y)\n"
    "lap(u) = 0\ndn(u) + u = dn(e) + e on boundary\nexact u = e",
    "ball": "space x in [-1, 1], y in [-1, 1], z in [-1, 1]\ndomain ball([0, 0, 0], 1)\nfield u(x, y, z)\n"
    "lap(u) = 6\nu = 1 + x*y on boundary\nexact u = x^2 + y^2 + z^2 + x*y",
    "curved interface": (ROOT / "specs/round_inclusion.pde").read_text(),
    "periodic": "space x in [0, 1] periodic\ntime t in [0, 3]\nfield u(x, t)\nu_t + u_x = 0\n"
    "u(x, 0) = exp(sin(2*pi*x))\nexact u = exp(sin(2*pi*(x - t)))",
    "radial": "space r in [0, 1] radial\ntime t in [0, 1]\nfield u(r, t)\nlet e = exp(-r^2/(4*t + 0.1))/(4*t + 0.1)\n"
    "u_t = lap(u)\nu = e on t = 0\nu = e on r = 1\nexact u = e",
    "backward in time": ROD + "field u(x, t)\nu_t + u_xx/10 = 0\nu(x, 1) = sin(pi*x)\nu(0, t) = u(1, t) = 0\n"
    "exact u = sin(pi*x)*exp(pi^2*(t - 1)/10)",
    "complex": "time t in [0, 5]\nfield h(t) complex\nh' = 1j*abs(h)^2*h\nh(0) = 2\nexact h = 2*exp(4j*t)",
    "fewer coordinates": ROD + "field u(x, t), b(t)\nu_t = u_xx\nb' = -u(0, t)*cos(1)\nu_x(0, t) = 0\nu(1, t) = b\n"
    "u(x, 0) = cos(x)\nb(0) = cos(1)\nexact u = exp(-t)*cos(x)\nexact b = exp(-t)*cos(1)",
    "family": LINE + "vary k in [0.1, 100] log\nfield u(x, k)\nu_xx = k*u\nu(0, k) = 1\nu_x(1, k) = 0\n"
    "exact u = cosh(sqrt(k)*(1 - x))/cosh(sqrt(k))",
    "integral": LINE + "field u(x)\nu'' = -pi^2*cos(pi*x)\nu'(0) = u'(1) = 0\nintegral(u) = 2\nexact u = cos(pi*x) + 2",
    "singular memory": "time t in [0, 1]\nfield u(t)\nintegral(u'(s)/sqrt(t - s), s, 0, t) = 8*t^1.5/3\nu(0) = 0\n"
    "exact u = t^2",
    "obstacle": "space x in [-1, 1]\nfield u(x)\nmin(8 - u'', u) = 0\nu(-1) = u(1) = 1\n"
    "exact u = 4*max(abs(x) - 1/2, 0)^2",
    "strong nonlinearity": LINE + "field u(x)\n(exp(u)*u')' = 0\nu(0) = 0\nu(1) = 9\nexact u = log(1 + x*(exp(9) - 1))",
    "a law of the slope": LINE + "field u(x)\n(sqrt(u'^2)*u')' = 8*(1 + x)\nu(0) = 1\nu(1) = 4\nexact u = (1 + x)^2",
    "four coordinates": "space a in [0, 1], b in [0, 1], c in [0, 1], d in [0, 1]\n"
    "field u(a, b, c, d)\nlap(u) = 2\nu = a^2 + b*c*d on boundary\nexact u = a^2 + b*c*d",
}


def relative(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth - truth.mean())


def scattered(solution, count=2000):
    """Points of the domain, by name."""
    coordinates = solution.problem.manifest["coordinates"]
    rng = np.random.default_rng(0)
    return {c["name"]: rng.uniform(c["low"], c["high"], count) for c in coordinates}


@pytest.mark.parametrize("name", EXACT)
def test_it_converges_to_the_closed_form(name):
    summary = pdec.train(EXACT[name], network="patches").summary
    assert summary["converged"] and max(summary["true_errors"].values()) < 1e-4


def test_patches_are_the_default_for_few_coordinates_and_no_ansatz():
    assert pdec.train(EXACT["thin layer"], steps=1).summary["network"] == "patches"
    assert pdec.train(EXACT["four coordinates"], steps=0).summary["network"] == "mlp"
    assert pdec.train(LINE + "field u(x)\nu' = 1\nansatz u = x*net", steps=0).summary["network"] == "mlp"


def test_burgers_meets_the_cole_hopf_solution():
    solution = pdec.train(ROOT / "specs/burgers.pde")
    at, nu = scattered(solution), 0.01 / np.pi
    nodes, weights = np.polynomial.hermite.hermgauss(160)
    feet = at["x"][:, None] - np.sqrt(4 * nu * at["t"])[:, None] * nodes
    kernel = weights * np.exp(-np.cos(np.pi * feet) / (2 * np.pi * nu))
    truth = -(kernel * np.sin(np.pi * feet)).sum(1) / kernel.sum(1)
    assert solution.summary["converged"] and relative(solution.evaluate("u", **at), truth) < 1e-4


def test_allen_cahn_meets_a_method_of_lines():
    solution = pdec.train(ROOT / "specs/allen_cahn.pde")
    x, times = np.linspace(-1, 1, 4001), np.linspace(0, 1, 11)

    def rate(_, u):
        return np.pad(0.001 * np.diff(u, 2) / (x[1] - x[0]) ** 2 + 5 * (u - u**3)[1:-1], 1)

    march = integrate.solve_ivp(rate, (0, 1), x**2 * np.cos(np.pi * x), "LSODA", times, rtol=1e-8, lband=1, uband=1)
    found = solution.evaluate("u", x=np.repeat(x, len(times)), t=np.tile(times, len(x)))
    assert solution.summary["converged"] and relative(found, march.y.ravel()) < 1e-4


def test_stiff_kinetics_meet_radau():
    spec = (
        "time t in [0, 1e3]\nfield a(t), b(t)\na' = -1e6*a*b + 1e-2*(1 - a)\nb' = -1e6*a*b + 1e-3\na(0) = 1\nb(0) = 0"
    )
    solution, times = pdec.train(spec), np.linspace(1, 1e3, 200)

    def rate(_, y):
        return [-1e6 * y[0] * y[1] + 1e-2 * (1 - y[0]), -1e6 * y[0] * y[1] + 1e-3]

    truth = integrate.solve_ivp(rate, (0, 1e3), [1, 0], "Radau", times, rtol=1e-10, atol=1e-20).y
    assert solution.summary["converged"] and relative(solution.evaluate("b", t=times), truth[1]) < 1e-4


def test_a_start_that_contradicts_the_boundary_is_graded_toward():
    solution = pdec.train(
        "space x in [0, 9]\ntime t in [0, 1]\nfield u(x, t)\nu_t = u_xx\nu(x, 0) = 1\nu(0, t) = 0\nu(9, t) = 1"
    )
    at = scattered(solution)
    truth = special.erf(at["x"] / np.sqrt(4 * at["t"]))
    assert solution.summary["converged"] and relative(solution.evaluate("u", **at), truth) < 1e-4


@pytest.mark.parametrize(
    "left, right, truth",
    [(2, 0, lambda x: np.where(x < 0.3, 2, 0)), (-1, 1, lambda x: np.clip(x / 0.3, -1, 1))],
    ids=["a shock at its speed", "a fan, not a standing jump"],
)
def test_a_conservation_law_gives_the_entropy_solution(left, right, truth):
    spec = "space x in [-1, 1]\ntime t in [0, 0.3]\nfield u(x, t)\nu_t + diff(u^2/2, x) = 0\n"
    spec += f"u(x, 0) = ({left} if x < 0 else {right})\nu(-1, t) = {left}\nu(1, t) = {right}"
    solution, x = pdec.train(spec, tolerance=0.1), np.linspace(-1, 1, 801)
    error = abs(solution.evaluate("u", x=x, t=0 * x + 0.3) - truth(x))
    assert solution.summary["converged"] and error.mean() < 0.01


def true_and_estimated_error(flux, start, inflow, duration, truth):
    """`truth` gives places and values at a time, between which the solution is linear."""
    spec = f"space x in [0, 1]\ntime t in [0, {duration}]\nfield u(x, t)\nu_t + diff({flux}, x) = 0\n"
    solution = pdec.train(spec + f"u(x, 0) = {start}\nu(0, t) = {inflow}", tolerance=0.25)
    assert solution.summary["converged"]
    x, t = np.meshgrid(np.linspace(0, 1, 2001), duration * (np.arange(20) + 0.5) / 20)
    expected = np.array([np.interp(x[0], *truth(time)) for time in t[:, 0]])
    error = np.sqrt(np.mean((solution.evaluate("u", x=x, t=t) - expected) ** 2)) / expected.std()
    return error, solution.summary["estimated_error"]


def test_the_estimate_holds_the_width_of_a_moving_shock():
    def truth(t):
        front = 0.4 + 0.55 * t
        return [0.1 + 0.1 * t, 0.1 + t, front, front + 1e-9], [0.1, 1, 1, 0.1]

    error, estimate = true_and_estimated_error("u^2/2", "(1 if x > 0.1 and x < 0.4 else 0.1)", 0.1, 0.6, truth)
    assert error < estimate < 2 * error


def test_water_that_drives_out_oil_has_the_front_of_welges_tangent():
    def truth(t):
        u = np.linspace(1, 0.5**0.5, 200)
        x = t * 2 * u * (1 - u) / (u**2 + (1 - u) ** 2) ** 2
        return [*x, x[-1] + 1e-9], [*u, 0]

    error, estimate = true_and_estimated_error("u^2/(u^2 + (1 - u)^2)", 0, 1, 0.15, truth)
    assert error < estimate


def test_the_mesh_follows_a_front_and_coarsens_behind_it():
    spec = "space x in [0, 1]\ntime t in [0, 0.6]\nfield u(x, t)\nlet e = 1 - tanh(100*(x - 0.2 - t))\n"
    solution = pdec.train(spec + "u_t + u*u_x = u_xx/200\nu = e on t = 0\nu = e on boundary\nexact u = e")
    (group,) = solution.outcome.approximation.parts
    last = group.low[:, 1] == group.low[:, 1].max()
    behind = group.width[last & (group.low[:, 0] < 0.5), 0]
    assert solution.summary["true_errors"]["u"] < 1e-4 and len(behind) <= 4 and group.width[last, 0].min() < 0.05


def test_a_saturated_law_with_an_infinite_slope_trains():
    spec = LINE + "field u(x)\nlet s = 1 - u^2 if u < 0 else 1\n((1 + sqrt(1 - s)^1.5)*u')' = 0\n"
    spec += "u(0) = 1\nu(1) = 2\nexact u = 1 + x"
    assert pdec.train(spec).summary["true_errors"]["u"] < 1e-8


def test_the_memory_bound_ends_a_run_with_its_best_solution(monkeypatch):
    monkeypatch.setattr(system, "MOST_BYTES", 4e6)
    summary = pdec.train(EXACT["re-entrant corner"], tolerance=1e-9).summary
    assert not summary["converged"] and "memory" in summary["reason"] and summary["true_errors"]["u"] < 1e-2
