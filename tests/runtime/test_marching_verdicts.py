"""A march follows what can grow, names the real cause when it stops, and keeps to its budget."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import pdec
from pdec.runtime.backend import deadline
from pdec.runtime.refinement.patches import pace
from pdec.runtime.refinement.patches.pace import Mark
from pdec.runtime.trainers.patches.marching import Marching
from pdec.runtime.trainers.patches.richer import RicherMarch

ODE = "time t in [0, 2]\nfield y(t)\n"
ROD = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\n"
HELD = "u(x, 0) = sin(pi*x)\nu(0, t) = u(1, t) = 0\n"


@pytest.mark.parametrize(
    "spec",
    [
        ODE + "y' = 30*(t - 1)*y\ny(0) = 1\nexact y = exp(15*(t^2 - 2*t))",
        ODE + "y' = 80*(t - 1)*y\ny(0) = 1\nexact y = exp(40*(t^2 - 2*t))",
        ODE + "y' = (-30 if t < 1 else 30)*y\ny(0) = 1\nexact y = exp(30*(abs(t - 1) - 1))",
        ODE + "y' = 20*y*(1 - y)\ny(0) = 1e-13\nexact y = 1/(1 + (1e13 - 1)*exp(-20*t))",
        ODE + "y' - cos(t) = 24*(t - 1)*(y - sin(t))\ny(0) = 1\nexact y = sin(t) + exp(12*(t^2 - 2*t))",
        ROD + "u_t = u_xx + (pi^2 + 120*(t - 0.5))*u\n" + HELD + "exact u = sin(pi*x)*exp(60*(t^2 - t))",
    ],
    ids=["3e-7", "4e-18", "switched", "seed", "under a slow change", "rod"],
)
def test_what_decays_and_regrows_is_followed(spec):
    summary = pdec.train(spec).summary
    assert summary["converged"] and max(summary["true_errors"].values()) < 1e-4


def test_a_second_epidemic_is_not_lost():
    def rates(t, y):
        infections = (0.2 if t < 20 else 3) * y[0] * np.exp(y[1])
        return -infections, infections / np.exp(y[1]) - 1

    truth = solve_ivp(rates, (0, 40), [0.99, np.log(0.01)], rtol=1e-10, atol=1e-12, max_step=0.1).y[0, -1]
    spec = "time t in [0, 40]\nfield S(t), I(t)\nlet b = 0.2 if t < 20 else 3\nS' = -b*S*I\nI' = b*S*I - I\n"
    solution = pdec.train(spec + "S(0) = 0.99\nI(0) = 0.01")
    assert solution.summary["converged"] and float(solution.evaluate("S", t=40)) == pytest.approx(truth, abs=1e-4)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-5, 1e-7])
def test_the_estimate_is_of_the_size_of_the_error(tolerance):
    summary = pdec.train(ODE + "y' = -2*t*y^2\ny(0) = 1\nexact y = 1/(1 + t^2)", tolerance=tolerance).summary
    assert 1 < summary["estimated_error"] / summary["true_errors"]["y"] < 3


@pytest.mark.parametrize(
    "spec, line, words",
    [
        (ODE + "y' = -1 - sqrt(y)\ny(0) = 1", 3, "no finite value just past t = 0.6137"),
        (ODE + "y' = 0.1*t^(-0.9)\ny(0) = 0", 3, "too singular at its start"),
        (ROD + "u_t = u_xx\n" + HELD + "u_x(1, t) = 1 where t > 0.7", 7, "once this line began to hold"),
        (ODE + "field z(t)\ny' = z - y\nz = 1 where t < 1\ny(0) = 0", 4, "open for part of the time"),
        (ODE + "y'' = -1e14*y\ny(0) = 1\ny'(0) = 0", 3, "far too short"),
    ],
    ids=["a root", "a singular start", "a late contradiction", "a line that ends", "too fast"],
)
def test_a_march_that_stops_names_the_cause(spec, line, words):
    solution = pdec.train(spec, steps=400)
    (note,) = solution.outcome.notes
    assert solution.summary["estimated_error"] is None and "allow more time" not in note.hint
    assert note.span.line == line and words in note.message


@pytest.mark.parametrize("network", ["patches", "mlp"])
@pytest.mark.parametrize("spec", [ODE + "y' = -y where t < 1\ny(0) = 1", ROD + "u_t = u_xx where t > x\n" + HELD])
def test_a_field_with_no_equation_for_part_of_the_time_is_refused(spec, network):
    with pytest.raises(pdec.InputError, match="no equation holds"):
        pdec.train(spec, network=network)


def test_a_march_that_cannot_finish_gives_a_rough_whole():
    spec = ROD + "u_t + u_x/2 = 0\nu(x, 0) = (1 if x < 0.2 else 0)\nu(0, t) = 1\nexact u = (1 if x < 0.2 + t/2 else 0)"
    solution = pdec.train(spec, steps=700)
    assert not solution.summary["converged"] and solution.outcome.approximation.span is None
    assert solution.summary["true_errors"]["u"] < 0.1


def test_the_end_of_the_budget_stops_a_factorization_and_keeps_what_was_solved(monkeypatch):
    steps = []
    monkeypatch.setattr(deadline, "check", lambda: len(steps) < 5 or (_ for _ in ()).throw(TimeoutError))
    solution = pdec.train(ROD + "u_t = u_xx\n" + HELD, tolerance=1e-9, callbacks=lambda progress: steps.append(1))
    assert solution.summary["reason"].startswith("the time budget ran out") and len(steps) < 8


def test_the_pace_of_a_march():
    steady, quickening = (
        [Mark(0.1 * n, share) for n, share in enumerate(s)] for s in ([0, 0.05, 0.1], [0, 0.01, 0.05])
    )
    assert pace.is_behind(steady, False) and not pace.is_behind(quickening, False)
    brisk = [Mark(0.1 * n, 0.2 * n) for n in range(3)]
    assert not pace.is_behind(brisk, False) and pace.is_behind(brisk, True)
    assert pace.is_hopeless([1e-6] * 100, 1) and not pace.is_hopeless(1e-12 * 1.1 ** np.arange(100), 1)
    assert pace.is_improving([1e-1, 1e-2], 1e-4) and not pace.is_improving([1e-1, 5e-2], 1e-4)


def test_a_richer_slab_is_taken_in_parts_until_one_is_solved(monkeypatch):
    """By injection: Gauss-Newton fails on the last richer slab, as it can where the residual jumps with the weights."""
    solve, shares = RicherMarch._solve, []

    def failing(march, system, coarse, window, may_part):
        solved = yield from solve(march, system, coarse, window, may_part)
        shares.append((system.window[1] - system.window[0]) / (window[1] - window[0]))
        return replace(solved, converged=solved.converged and (window[1] < 1 or shares[-1] < 0.1))

    monkeypatch.setattr(RicherMarch, "_solve", failing)
    summary = pdec.train(ROD + "u_t = u_xx\n" + HELD + "exact u = exp(-pi^2*t)*sin(pi*x)").summary
    assert summary["converged"] and summary["true_errors"]["u"] < 1e-4 and min(shares) < 0.1


def test_after_a_narrow_miss_in_a_plane_the_richer_march_is_checked_without_starting_again(monkeypatch):
    restarts, restart = [], Marching._restart
    monkeypatch.setattr(Marching, "_restart", lambda march: restarts.append(len(march.run.errors)) or restart(march))
    spec = "space x in [0, 1], y in [0, 1]\ntime t in [0, 1]\nfield u(x, y, t)\nlet w = sin(3*x + t)*cos(2*y)\n"
    spec += "u_t - 0.05*lap(u) - 11*u = w_t - 0.05*lap(w) - 11*w\nu = w on boundary\nu = w on t = 0\nexact u = w"
    estimates = set()
    summary = pdec.train(spec, tolerance=1e-3, callbacks=lambda step: estimates.add(step.estimated_error)).summary
    assert max(estimates - {None}) > 1e-3 and not any(restarts)
    assert summary["converged"] and summary["true_errors"]["u"] < summary["estimated_error"]


def test_the_estimate_of_a_kink_that_a_flow_carries_is_not_lowered():
    spec = "space x in [0, 1], y in [0, 1]\ntime t in [0, 0.5]\nfield u(x, y, t)\nu_t + u_x + u_y/2 = u\n"
    spec += "let w = exp(t)*abs(x - 0.4 - t)^0.5*(1 + y - t/2)\nu = w on t = 0\nu = w on x = 0, y = 0\nexact u = w"
    summary = pdec.train(spec, tolerance=2e-2, refine_rounds=1).summary
    assert summary["true_errors"]["u"] < summary["estimated_error"]
