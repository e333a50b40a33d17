"""Integrals against closed forms."""

import math

import pytest
import torch

from tests.support.compiled import (
    assert_gradient_terms_match_autograd,
    blocks_of,
    close,
    model_of,
    network,
    problem_of,
    scatter,
    values_of,
)

ROD = "space x in [0, 1]\ntime t in [0, 2]\nfield u(x, t)\n"
CLOSED_FORMS = {  # for u = x^2*t
    "integral(u)": lambda x, t: t / 3,
    "integral(u(s, t), s, 0, x)": lambda x, t: x**3 * t / 3,
    "integral((t - s)*u(x, s), s, 0, t)": lambda x, t: x**2 * t**3 / 6,
    "integral(u_x(s, t), s, x/2, x^2)": lambda x, t: (x**4 - x**2 / 4) * t,
    "integral(integral(u(r, s), r, 0, x), s, 0, t)": lambda x, t: x**3 * t**2 / 6,
    "integral(integral(u(r*s, t), r, 0, s), s, 0, x)": lambda x, t: x**6 * t / 18,
    "integral(x*integral(u(x, s), s, 0, t))": lambda x, t: t**2 / 8,
    "integral(integral(u(x, s)), s, 0, t)": lambda x, t: t**2 / 6,
    "integral((u - integral(u))^2)": lambda x, t: t**2 * (1 / 5 - 1 / 9),
    "integral(abs(x - s)*u(s, t), s, 0, 1)": lambda x, t: t * (x**4 / 6 - x / 3 + 1 / 4),
    "integral(min(x, s)*u(s, t), s, 0, 1)": lambda x, t: t * (x / 3 - x**4 / 12),
    "integral((u(s, t) if s < 2*x else 0), s, 0, 1)": lambda x, t: t * (2 * x).clamp(max=1) ** 3 / 3,
}


@pytest.mark.parametrize("integral", CLOSED_FORMS)
def test_values_and_leibniz_rule(integral):
    problem = problem_of(f"{ROD}u_t = {integral}")
    points = scatter(problem)
    x, t = points.T
    close(problem.residuals(model_of(lambda x, t: x**2 * t), points)["pde"], x**2 - CLOSED_FORMS[integral](x, t))
    assert len(blocks_of(problem, "gradient")[0]["terms"]) == 2
    assert_gradient_terms_match_autograd(problem, network(2, 1), points[:5])


def test_a_jump_that_leibniz_rule_would_miss_gets_no_gradient_term():
    problem = problem_of(f"{ROD}u_t = integral((u(s, t) if s^2 < x else 0), s, 0, 1)")
    assert [term["name"] for term in blocks_of(problem, "gradient")[0]["terms"]] == ["pde_t"]


def test_a_flux_through_a_boundary_uses_the_rule_and_its_normals():
    text = (
        "space x in [-1, 1], y in [-1, 1]\nshape hole = disk([0, 0], 0.5)\ndomain box - hole\nfield u(x, y)\nlap(u) = 4"
    )
    problem = problem_of(text, outputs=["integral(dn(u) on hole)"])
    angles = torch.arange(16, dtype=torch.float64) * math.pi / 8
    outwards = torch.stack([angles.cos(), angles.sin()], dim=-1)
    rule = {"points": outwards / 2, "weights": torch.full_like(angles, math.pi / 16), "normals": -outwards}
    (name,), (block,) = problem.manifest["quadrature"], blocks_of(problem, "output")
    model, point = model_of(lambda x, y: x**2 + y**2), scatter(problem, 1)
    (flux,) = values_of(problem, block, model, point, quadrature={name: rule}).values()
    close(flux, -math.pi)
    assert block["free"] == []
    with pytest.raises(ValueError, match="needs a quadrature rule"):
        values_of(problem, block, model, point)


def test_memory_rules_out_time_windows():
    start = "\nu(x, 0) = 1"
    assert problem_of(f"{ROD}u_t = integral(u){start}").manifest["marches"]
    assert "marches" not in problem_of(f"{ROD}u_t = integral(u(x, s), s, 0, t){start}").manifest
