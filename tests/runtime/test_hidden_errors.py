"""Errors that a solution and the richer one would share. Each truth is a closed form, or comes from SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import j1, kv

import pdec
from benchmarks.verdicts.truths import Range

LINE = "space x in [0, 1]\nfield u(x)\n"
X = np.linspace(0, 1, 401)


def error_of(found, truth):
    return np.sqrt(np.mean(abs(found - truth) ** 2)) / truth.std()


def assert_solved(spec, tolerance, truth, **at):
    solution = pdec.train(spec, tolerance=tolerance)
    assert solution.summary["converged"] and error_of(solution(**at)["u"], truth) < 2 * tolerance


@pytest.mark.parametrize(
    "text, pulse",
    [
        ("besselk(0, sqrt(0.01 + z^2))", lambda z: kv(0, np.hypot(0.1, z))),
        ("exp(-asinh(z)^2)", lambda z: np.exp(-(np.arcsinh(z) ** 2))),
        ("sin(atan2(1, z))^4", lambda z: (1 + z**2) ** -2),
        ("(sqrt(z^2 + 1) - abs(z))^5", lambda z: (np.hypot(z, 1) + abs(z)) ** -5),
        ("besselj(1, z)^8", lambda z: j1(z) ** 8),
        ("(2 + t)^(-z^2)", lambda z: 2.371 ** -(z**2)),
    ],
)
def test_a_pulse_of_any_function_is_found(text, pulse):
    spec = f"time t in [0, 1]\nfield u(t)\nlet z = (t - 0.371)/1e-6\nu' = 1 + 1e6*{text}\nu(0) = 0\n"
    assert_solved(spec, 1e-4, X + Range(-1e4, 1e4, [(0, 0.1)]).integral(pulse) * (X > 0.371), t=X)


def test_a_seed_grows_through_a_condition():
    head = "space x in [0, 1]\ntime t in [0, 0.012]\nfield u(x, t)\nu_t = u_xx\nu_x = 40*u on boundary\n"
    x, t = X[:, None], 0.012 * X
    truth = 1e-7 * np.exp(40 * (x - 1) + 1600 * t)
    truth += (40 * np.sin(np.pi * x) + np.pi * np.cos(np.pi * x)) * np.exp(-(np.pi**2) * t)
    assert_solved(head + "u(x, 0) = 1e-7*exp(40*(x - 1)) + 40*sin(pi*x) + pi*cos(pi*x)\n", 1e-3, truth, x=x, t=t)


def test_a_seed_grows_through_a_value_elsewhere():
    head = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\nu_x = 0 on boundary\n"
    spec = head + "u_t(x, t) = 0.01*u_xx(x, t) + 20*u(0.5, t)\nu(x, 0) = cos(pi*x) + 1e-8\n"
    truth = np.cos(np.pi * X[:, None]) * np.exp(-0.01 * np.pi**2 * X) + 1e-8 * np.exp(20 * X)
    assert_solved(spec, 1e-2, truth, x=X[:, None], t=X)


@pytest.mark.parametrize(
    "lines, mode, rate",
    [
        (
            "u_t = 1e-6*u_xx + 32*sech(4000*(x - 0.375))^2*(u - t) + 1\nu(x, 0) = 1e-5*sech(4000*(x - 0.375))",
            lambda x: 1e-5 / np.cosh((4000 * (x - 0.375)).clip(-99, 99)),
            16,
        ),
        (
            "u_t = 0.1*u_xx + 1 + 2.4*tanh(6)*(u - t)*delta(x - 0.5)\nu(x, 0) = 5e-9*cosh(6 - 12*abs(x - 0.5))",
            lambda x: 5e-9 * np.cosh(6 - 12 * abs(x - 0.5)),
            14.4,
        ),
        (
            "u_t = 1 - 482*(u - t) - 10*u_xx/pi^2 - 0.05*u_xxxx/pi^4\n"
            "u(x, 0) = 1e-8*cos(10*pi*x)\nu_xxx = 0 on boundary",
            lambda x: 1e-8 * np.cos(10 * np.pi * x),
            18,
        ),
        (
            "u_t(x, t) = u_xx(x, t) + 1 + 20*exp(0.2)*(u(x, t - 0.01) - t + 0.01)\nu = t + 1e-9*exp(20*t) where t <= 0",
            lambda x: 1e-9 + 0 * x,
            20,
        ),
    ],
    ids=["in a hot spot", "at a point source", "in a narrow band of waves", "through a short delay"],
)
def test_a_seed_grows_on_a_solution_that_is_plain(lines, mode, rate):
    spec = f"space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\nu_x = 0 on boundary\n{lines}\n"
    assert_solved(spec, 1e-2, X + mode(X[:, None]) * np.exp(rate * X), x=X[:, None], t=X)


def test_a_fast_oscillation_that_grows_is_followed():
    spec = "time t in [0, 20]\nfield u(t)\nu'' - (u' - 1/20) + 100.25*(u - t/20) = 0\nu(0) = 0\nu'(0) = 1/20 + 1e-3\n"
    assert_solved(spec, 1e-2, X + 1e-4 * np.exp(10 * X) * np.sin(200 * X), t=20 * X)


def test_an_oscillation_is_kept_until_it_grows():
    lines = "u'' - (8 if t > 17 else 0)*(u' - 1/20) + 400*(u - t/20) = 0\nu(0) = 1e-6\nu'(0) = 1/20\n"
    swing = solve_ivp(
        lambda t, y: [y[1], 8 * (t > 17) * y[1] - 400 * y[0]], (0, 20), [1, 0], "DOP853", 20 * X, rtol=1e-9, atol=1e-9
    )
    assert_solved("time t in [0, 20]\nfield u(t)\n" + lines, 1e-2, X + 1e-6 * swing.y[0], t=20 * X)


def test_a_threshold_that_a_field_just_passes_is_found():
    spec = "time t in [0, 3]\nfield v(t), u(t)\nv' = cos(t)\nu' = 1 + (1e3 if v > 0.999999 else 0)\nu(0) = v(0) = 0\n"
    assert_solved(spec, 1e-2, 3 * X + 2e3 * np.arccos(0.999999) * (np.pi / 2 < 3 * X), t=3 * X)


def test_a_conductivity_that_all_but_vanishes_is_not_bridged():
    spec = LINE + "((1 - 0.999999*exp(-((x - 0.601)/1e-3)^2))*u')' = 0\nu(0) = 0\nu(1) = 1\n"
    solution, gap = pdec.train(spec, tolerance=1e-2), np.pi  # the gap's resistance, to 0.1%
    truth = (X + gap * (X > 0.601)) / (1 + gap)
    assert not solution.summary["converged"] or error_of(solution(x=X)["u"], truth) < 1e-2


def test_a_thin_ramp_of_conductivity_passes_on_its_whole_flux():
    spec = LINE + "let k = 1 + 3*min(1, max(0, (x - 0.381)/2e-6))\n(k*u')' = 0\nu(0) = 0\nu(1) = 1\n"
    resistance = np.where(X < 0.381, X, 0.381 + 2e-6 * np.log(4) / 3 + (X - 0.381002) / 4)
    assert_solved(spec, 1e-6, resistance / resistance[-1], x=X)


def test_a_missing_velocity_is_found_on_coarse_patches():
    spec = "space x in [0, 1]\ntime t in [0, 1.39]\nfield u(x, t)\nu_tt = 1.44*u_xx\n"
    spec += "u(x, 0) = sin(pi*x)\nu = 0 on boundary\n"
    assert "initial velocity" in pdec.train(spec, tolerance=4e-3).summary["reason"]


def test_a_spike_in_a_table_of_a_field_is_found():
    spec = """time t in [0, 1]\nfield u(t)\nlet c(u) = table("c.csv") linear\nc(u)*u' = 1\nu(0) = 0\n"""
    table = {"u": [-1, 0.4, 0.40001, 0.40002, 2], "c": [1, 1, 30001, 1, 1]}
    solution = pdec.train(spec, data={"c.csv": table}, tolerance=1e-2)
    assert solution.summary["converged"] and error_of(solution(t=X)["u"], X - (X - 0.4).clip(0, 0.3)) < 1e-2


def test_a_narrow_feature_in_two_parameters_is_not_passed_over():
    head = "space x in [0, 1]\nvary a in [0, 1], b in [0, 1]\nfield u(x, a, b)\nu = 0 on boundary\n"
    solution = pdec.train(head + "u_xx = 2 + 2*exp(-((a - 0.31)^2 + (b - 0.77)^2)/1e-5)\n", tolerance=1e-2, steps=8)
    assert not solution.summary["converged"] or error_of(solution(x=X, a=0.31, b=0.77)["u"], 2 * X * (X - 1)) < 1e-2


def test_a_seed_is_pumped_by_a_varying_frequency():
    spec = "time t in [0, 60]\nfield u(t)\nu'' + (1 + 0.9*cos(2*t))*(u - t/60) = 0\nu(0) = 1e-6\nu'(0) = 1/60\n"
    swing = solve_ivp(
        lambda t, y: [y[1], -(1 + 0.9 * np.cos(2 * t)) * y[0]], (0, 60), [1, 0], t_eval=60 * X, rtol=1e-9, atol=1e-9
    )
    assert_solved(spec, 1e-2, X + 1e-6 * swing.y[0], t=60 * X)


def test_a_seed_grows_under_a_rate_that_alternates_quickly():
    spec = "time t in [0, 1]\nfield u(t)\nu' = 1 + (18 + 300*cos(200*t))*(u - t)\nu(0) = 1e-8\n"
    assert_solved(spec, 1e-2, X + 1e-8 * np.exp(18 * X + 1.5 * np.sin(200 * X)), t=X)


def test_a_seed_grows_although_every_frozen_matrix_is_stable():
    """The example of Markus and Yamabe."""
    lines = [
        "time t in [0, 40]\nfield u(t), v(t)\nlet a = u - t/40\nlet b = v - t/40\nu(0) = 1e-9\nv(0) = 0",
        "u' = (1.5*cos(t)^2 - 1)*a + (1 - 1.5*sin(t)*cos(t))*b + 1/40",
        "v' = (1.5*sin(t)^2 - 1)*b - (1 + 1.5*sin(t)*cos(t))*a + 1/40",
    ]
    assert_solved("\n".join(lines), 1e-2, X + 1e-9 * np.exp(20 * X) * np.cos(40 * X), t=40 * X)


def test_a_kernel_near_resonance_is_found_under_a_smooth_solution():
    spec = LINE + "u - x = sin(24*pi*x)*(1e-5 + 2*(1 - 1e-5)*integral(sin(24*pi*s)*(u(s) - s), s, 0, 1))\n"
    solution = pdec.train(spec, tolerance=1e-2)
    assert not solution.summary["converged"] or error_of(solution(x=X)["u"], X + np.sin(24 * np.pi * X)) < 1e-2


def test_a_weak_force_at_resonance_adds_up():
    spec = "time t in [0, 100]\nfield u(t)\nu'' + 100*u = t + 0.01*cos(10*t)\nu(0) = 0\nu'(0) = 0.01\n"
    assert_solved(spec, 1e-2, X + X * np.sin(1000 * X) / 20, t=100 * X)


def test_a_weak_source_that_resonates_with_a_short_wave_adds_up():
    spec = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t) complex\nlet w = 0.1*sin(14*pi*x)*exp(-19.6*1j*pi^2*t)\n"
    spec += "u_t = 1 + 0.1*1j*u_xx + w\nu(x, 0) = 0\nu = t on boundary\nexact u = t + t*w"
    summary = pdec.train(spec, tolerance=1e-2).summary
    assert summary["converged"] and summary["true_errors"]["u"] < 1e-2


def test_a_short_wave_near_resonance_is_found_under_a_smooth_solution():
    k = 30 * np.pi + 1e-5
    spec = LINE + "const k = 30*pi + 1e-5\nu'' + k^2*u = k^2*x\nu(0) = 0\nu(1) = 1 + 1e-5\n"
    assert_solved(spec, 1e-3, X + 1e-5 * np.sin(k * X) / np.sin(k), x=X)


@pytest.mark.parametrize("more", ["", "vary b in [1, 2]\n"], ids=["on one mesh", "member by member"])
def test_a_weakly_driven_resonance_of_a_family_is_not_passed_over(more):
    head = f"space x in [0, 1]\nvary a in [1, 5]\n{more}field u(x, a{', b' * bool(more)}) complex\n"
    lines = f"u_xx + (a^2 + 1e-4*1j)*(u - x) = {'b*' * bool(more)}1e-5*sin(pi*x)\nu = x on boundary\n"
    solution = pdec.train(head + lines, tolerance=1e-2, steps=150 if more else 10)
    found = solution(x=X, a=np.pi, **({"b": 1} if more else {}))["u"]
    assert not solution.summary["converged"] or error_of(found, X - 0.1j * np.sin(np.pi * X)) < 1e-2


def test_a_conductivity_that_steps_in_a_thin_band_of_the_field_is_not_taken_for_a_constant():
    spec = LINE + "((1 + 0.63*(1 + tanh((u - 0.523)/1.33e-4)))*u')' = 0\nu(0) = 0\nu(1) = 1\n"
    summary = pdec.train(spec, tolerance=5e-4, steps=150).summary
    assert not summary["converged"] and summary["estimated_error"] is None


def test_a_field_does_not_rest_on_a_band_that_its_points_barely_meet():
    spec = LINE + "((1 + 0.6*(1 + tanh((u - 0.356)/0.000478)))*u')' = 0\nu(0) = 0\nu(1) = 1\n"
    solution, flux = pdec.train(spec, tolerance=9.6e-3), 0.356 + 2.2 * 0.644
    truth = np.minimum(flux * X, 0.356 + (flux * X - 0.356) / 2.2)
    assert not solution.summary["converged"] or error_of(solution(x=X)["u"], truth) < 1e-2


@pytest.mark.parametrize("flux", ["(2 + x)*log(2 + x)^2*u'", "(1 + x)^1.1*u'"])
def test_a_tail_that_falls_too_slowly_is_not_claimed(flux):
    spec = f"space x in [0, inf]\nfield u(x)\n({flux})' = 0\nu(0) = 1\nu(inf) = 0\n"
    assert not pdec.train(spec, tolerance=2e-2).summary["converged"]
