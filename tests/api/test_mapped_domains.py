"""Unbounded, varying and moving domains as users meet them: in physical coordinates."""

import numpy as np
import pytest
import torch
from scipy.special import erf

import pdec
from benchmarks.unseen import UNSEEN, attempt
from tests.support.compiled import ROOT

QUICK = [
    "stagnation_flow",
    "bound_state",
    "warming_sphere",
    "endless_strip",
    "unknown_bore",
    "coated_wall",
    "lagged_pipe",
]
QUICK += ["unknown_thickness", "unknown_offset", "dead_core", "lengthening_string", "freezing_lake", "two_phases"]
BLASIUS = "space x in [0, inf]\nfield f(x)\n2*f''' + f*f'' = 0\nf(0) = f'(0) = 0\nf'(inf) = 1"
MELTING = ROOT / "specs" / "melting_ice.pde"
ANNULUS = """
vary a in [0.3, 0.4]
space x in [0, 1], y in [0, 1]
shape bore = disk([0, 0], a)
shape rim = disk([0, 0], 1)
domain rim - bore
field T(x, y, a)
lap(T) = 4
T = x^2 + y^2 on boundary
"""


@pytest.mark.parametrize("name", QUICK)
def test_it_converges_to_its_truth(name):
    verdict = attempt(name)
    assert verdict.passes, verdict


def test_a_lake_freezes_from_no_ice_as_neumann_found():
    rate, ratio = 0.3, 2.0
    latent = (np.exp(-(rate**2)) / erf(rate) - np.exp(-((ratio * rate) ** 2)) / (1 - erf(ratio * rate)) / 2) / rate
    spec = (
        "space x in [0, s], y in [s, inf]\ntime t in [0, 1]\nfield u(x, t), v(y, t), s(t)\nu_t = u_xx\nv_t = v_yy/4\n"
    )
    spec += "u(0, t) = -1\nu(s, t) = v(s, t) = 0\nv(inf, t) = 1\nv(y, 0) = 1\ns(0) = 0\n"
    solution = pdec.train(spec + f"{latent}/sqrt(pi)*s' = u_x(s, t) - v_y(s, t)/4", tolerance=1e-2)
    assert solution.summary["converged"] and solution.evaluate("s(1)") == pytest.approx(2 * rate, rel=1e-4)


@pytest.mark.parametrize("viscosity, spin", [(1, 1), (1e-6, 100)])
def test_a_rotating_disk_draws_in_von_karmans_flow_in_any_units(viscosity, spin):
    spec = f"space z in [0, inf]\nfield F(z), G(z), H(z)\n2*F + H' = 0\nF^2 - G^2 + H*F' = {viscosity}*F''\n"
    solution = pdec.train(spec + f"2*F*G + H*G' = {viscosity}*G''\nF(0) = H(0) = F(inf) = G(inf) = 0\nG(0) = {spin}")
    assert solution.summary["converged"]
    assert solution.evaluate("H(inf)") == pytest.approx(-0.88447 * (viscosity * spin) ** 0.5, rel=1e-3)


@pytest.fixture(scope="module")
def blasius(tmp_path_factory):
    pdec.train(BLASIUS, out=(run := tmp_path_factory.mktemp("blasius") / "run"))
    return pdec.load(run)


def test_a_stored_half_line_gives_the_published_figures(blasius):
    assert blasius.evaluate("f''", x=0) == pytest.approx(0.332057336, abs=1e-6)
    assert blasius.evaluate("f'", x=[1e6, np.inf]) == pytest.approx(1, abs=1e-9)
    assert blasius.evaluate("integral(1 - f')") == pytest.approx(1.7207877, rel=1e-4)


@pytest.mark.parametrize("text", ["integral(f')", "integral(1/(1 + x))"])
def test_an_integral_that_diverges_is_refused(blasius, text):
    with pytest.raises(pdec.InputError, match="does not settle toward infinity"):
        blasius.evaluate(text)


def test_the_error_at_infinity_does_not_add_up_in_an_integral():
    puff, t = pdec.train(UNSEEN["drifting_puff"]), np.array([0, 1, 5])
    assert puff.evaluate("integral(c)", t=t) == pytest.approx(np.sqrt(np.pi), rel=1e-4)
    assert puff.evaluate("integral(x*c)/sqrt(pi)", t=t) == pytest.approx(2 * t, abs=1e-3)


def test_a_moving_end_is_resumed_evaluated_and_exported_in_physical_coordinates(tmp_path):
    assert "only as far as t = " in pdec.train(MELTING, out=tmp_path / "run", steps=2).summary["reason"]
    assert pdec.train(MELTING, out=tmp_path / "run", resume=True, steps=1000).summary["converged"]
    solution = pdec.load(tmp_path / "run")
    with pytest.raises(pdec.InputError, match=r"there has x in \[0, 0.6"):
        solution(x=0.7, t=0.25)
    solution.export(tmp_path / "values.csv", "u", grid=6)
    x, t, u = np.loadtxt(tmp_path / "values.csv", delimiter=",", skiprows=1).T
    assert len(x) > 10 and u == pytest.approx(1 - erf(x / (2 * np.sqrt(t))) / erf(0.6), abs=1e-6)


def test_integrals_and_extremes_follow_a_varying_hole():
    solution = pdec.train(ANNULUS)
    a = torch.tensor([0.3, 0.37], dtype=torch.float64, requires_grad=True)
    total, radii = solution.evaluate("integral(T)", a=a), a.detach().numpy()
    assert total.detach().numpy() == pytest.approx(np.pi * (1 - radii**4) / 8, rel=1e-3)
    assert torch.autograd.grad(total.sum(), a)[0].numpy() == pytest.approx(-np.pi * radii**3 / 2, abs=2e-3)
    assert solution.evaluate("min(T)", a=radii) == pytest.approx(radii**2, abs=1e-3)
    assert np.isnan(solution(x=0.35, y=0, a=radii, outside="nan")["T"]).tolist() == [False, True]


def test_the_single_network_trains_on_a_half_line():
    spec = "space x in [0, inf]\nfield u(x)\nu'' = u\nu(0) = 1\nu(inf) = 0"
    solution, x = pdec.train(spec, network="mlp", tolerance=1e-3), np.linspace(0, 8, 30)
    assert solution(x=x)["u"] == pytest.approx(np.exp(-x), abs=1e-3)


def test_a_place_in_a_message_is_physical():
    with pytest.raises(pdec.InputError, match=r"not finite at x = 1\d\d"):
        pdec.train("space x in [100, inf]\nfield u(x)\nu'' = log(-1 - u^2)\nu(100) = 1")


def test_the_fit_is_drawn_over_the_domain_that_was_inferred():
    solution = pdec.train(ROOT / "specs" / "corroded_pipe.pde")
    r, T = solution.plot("data").axes[0].lines[0].get_data()
    assert (r[0], T[0]) == pytest.approx((solution.inferred["a"], 80), rel=1e-6)


def test_a_melt_under_a_steady_flux_needs_no_start_and_keeps_its_heat():
    lines = "u_t = u_xx\nu_x(0, t) = -1\nu(s, t) = 0\ns' = -u_x(s, t)\ns(0) = 0"
    solution = pdec.train(f"space x in [0, s]\ntime t in [0, 10]\nfield u(x, t), s(t)\n{lines}", tolerance=1e-3)
    assert solution.summary["converged"]
    assert solution.evaluate("integral(u) + s", t=[0.1, 1, 10]) == pytest.approx([0.1, 1, 10], rel=1e-3)


def test_a_stall_on_a_half_line_names_what_infinity_needs(capsys):
    summary = pdec.train("space r in [1, inf] radial\nfield u(r)\nlap(u) = 0\nu(1) = 1\nu(inf) = 0").summary
    assert not summary["converged"] and summary["weights"] < 20_000  # what refinement cannot reach ends it
    assert "must level off as `r` goes to infinity" in capsys.readouterr().err


def test_a_grid_spans_the_time_that_is_fixed(tmp_path):
    text = "space x in [-t, 1 + 9*t]\ntime t in [0, 1]\nfield u(x, t)\nu = x"
    pdec.train(text, steps=1).export(tmp_path / "early.npz", grid=5, fix={"t": 0.1})
    assert np.load(tmp_path / "early.npz")["x"] == pytest.approx([-0.1, 0.4, 0.9, 1.4, 1.9])
