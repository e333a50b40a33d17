"""What becomes of `delta`: each singular part against the definition of a source, and what is refused."""

import math

import pytest
import torch

from pdec.errors import InputError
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

LINE = "space x in [0, 1]\nfield u(x)\n"
PLANE = "space x in [0, 1], y in [0, 1]\nfield u(x, y)\n"
SOLID = "space x in [0, 1], y in [0, 1], z in [0, 1]\nfield u(x, y, z)\n"
ROD = "space x in [0, 1]\ntime t in [0, 1]\nfield u(x, t)\n"
SHEET = "space x in [0, 1], y in [0, 1]\ntime t in [0, 1]\nfield u(x, y, t)\n"
CLOCK = "time t in [0, 3]\nfield u(t)\n"
POINT = "delta(x - 0.4)*delta(y - 0.7)"


def singular_part(problem):
    return problem.constrain(lambda features: 0 * features[..., :1].expand(-1, problem.outputs))


def slope(model, points, direction):
    points = points.clone().requires_grad_()
    return (torch.autograd.grad(model(points).sum(), points)[0] * direction).sum(-1)


@pytest.mark.parametrize(
    "text",
    [
        f"{PLANE}-3*lap(u) = 5*{POINT}",
        f"{PLANE}2*u_x - u_y = 3*lap(u) - 4*u + 5*{POINT}",
        f"{PLANE}lap(u) + 30*u = {POINT}",
        f"{PLANE}2*u_xx + u_xy + u_yy + u_y = {POINT}",
        f"{PLANE}7*lap(lap(u)) = {POINT}",
        f"{SOLID}u_z - lap(u) + u = {POINT}*delta(z - 0.5)",
        f"{LINE}infer a = 0.3\nu' - u'' = delta(x - a)",
        f"{SHEET}2*u_t = lap(u) + (3 if t < 0.5 else 1)*{POINT}",
        f"{SHEET}u_t + u_x = lap(u) - u + {POINT}*delta(t - 0.2)",
        f"{ROD}u_t = u_xx\nu(x, 0) = delta(x - 0.4)",
    ],
)
def test_with_uniform_coefficients_a_singular_part_solves_its_equation_elsewhere(text):
    problem = problem_of(text)
    assert problem.manifest["layout"]["singular"] == [0]
    points, model = scatter(problem), singular_part(problem)
    assert model(points).std() > 1e-4
    close(problem.residuals(model, points)["pde"], 0, 1e-8)


@pytest.mark.parametrize(
    ("text", "conductivity"),
    [
        (f"{PLANE}-3*lap(u) = 5*{POINT}", 3),
        (f"{PLANE}u_x - 3*lap(u) + u = 5*{POINT}", 3),
        (f"{PLANE}-3*lap(u) - u = 10*delta(2*x - 0.8)*delta(0.7 - y)", 3),
        (f"{PLANE}-div(exp(x)*grad(u)) = 5*{POINT}", math.exp(0.4)),
        (f"{PLANE}-div((2 if x < 0.6 else 9)*grad(u)) = 5*{POINT}", 2),
        (f"{SHEET}u_t = 3*lap(u) + (1 if t < 0.2 else 10*t)*{POINT}", 3),
    ],
)
def test_the_flux_through_a_small_circle_is_the_strength(text, conductivity):
    problem, angles = problem_of(text), torch.arange(16, dtype=torch.float64) * math.pi / 8
    normals = torch.stack([angles.cos(), angles.sin(), 0 * angles], dim=-1)[:, : len(problem.manifest["coordinates"])]
    points = torch.tensor([0.4, 0.7, 0.5], dtype=torch.float64)[: normals.shape[1]] + 1e-6 * normals
    close(-conductivity * 2e-6 * math.pi * slope(singular_part(problem), points, normals).mean(), 5, 1e-6)


@pytest.mark.parametrize(
    ("condition", "face"),
    [
        ("-3*u_y(x, 0) = {}", 0),
        ("3*dn(u) = {} on y = 0", 0),
        ("{} - 2*u = 3*dn(u) on y = 1", 1),
        ("3*u_y(x, 1) = {}", 1),
    ],
)
def test_a_flux_through_a_point_of_a_face_passes_a_small_half_circle(condition, face):
    problem = problem_of(f"{PLANE}let q = 4 + 2.5*x\ndiv(exp(x)*grad(u)) = u\n" + condition.format("q*delta(x - 0.4)"))
    angles = (torch.arange(8, dtype=torch.float64) + 0.5) * math.pi / 8 + face * math.pi
    normals = torch.stack([angles.cos(), angles.sin()], dim=-1)
    points = torch.tensor([0.4, face], dtype=torch.float64) + 1e-6 * normals
    close(-3e-6 * math.pi * slope(singular_part(problem), points, normals).mean(), 5, 1e-6)


def test_a_flash_on_a_face_leaves_its_heat_in_the_body():
    model = singular_part(problem_of(f"{ROD}4*u_t = 0.01*u_xx\n0.01*u_x(1, t) = 6*delta(t - 0.2)"))
    x = torch.linspace(0, 1, 1001, dtype=torch.float64)
    heats = [4 * torch.trapezoid(model(torch.stack([x, t + 0 * x], dim=-1))[:, 0], x) for t in (0.2, 0.3, 1)]
    close(torch.stack(heats), [0, 6, 6], 1e-8)


@pytest.mark.parametrize(
    "text",
    [
        f"{PLANE}lap(u) = 0\nu_y(x, 0) = delta(x)",
        f"{PLANE}lap(u) = 0\nu(x, 0) = delta(x - 0.4)",
        f"{PLANE}lap(u) = 0\nu_y + u_x = delta(x - 0.4) on y = 0",
        f"{PLANE}lap(u) + u_xy = 0\nu_y(x, 0) = delta(x - 0.4)",
        f"{PLANE}lap(u) = 0\ndn(u) + u^4 = delta(x - 0.4) on y = 0",
        f"{PLANE}lap(u) = 0\ndn(u) = delta(x - 0.4) on y = 0, y = 1",
        f"{SHEET}u_t = lap(u)\ndn(u) + u = delta(x - 0.4)*delta(t - 0.5) on y = 0",
    ],
)
def test_a_source_that_no_face_mirrors_is_spread(text):
    assert [line for _, line in problem_of(text).manifest["needs_patches"]] == [len(text.splitlines())]


@pytest.mark.parametrize(
    ("text", "place", "order"),
    [
        (f"{ROD}u_t = u_xx\nu(x, 0) = delta(x - 0.4)", [0.4, 0.5], 2),
        (f"{SHEET}u_t = lap(u)\nu(x, y, 0) = {POINT}", [0.4, 0.7, 0.5], 2),
        (f"{PLANE}lap(lap(u)) = {POINT}", [0.4, 0.7], 0),
    ],
)
def test_what_is_continuous_at_a_source_has_its_value_there(text, place, order):
    points = (torch.tensor(place, dtype=torch.float64) + torch.tensor([[0], [1e-9]])).requires_grad_()
    values = singular_part(problem_of(text))(points)[:, 0]
    for _ in range(order):
        values = torch.autograd.grad(values.sum(), points, create_graph=True)[0][:, 0]
    close(values[0].detach(), values[1].detach(), 1e-6)


def test_an_instant_steps_the_derivative_below_the_order():
    model = singular_part(problem_of(f"{CLOCK}4*u'' + u^3 = 6*t*delta(t - 2)"))
    around = torch.tensor([[2 - 1e-9], [2], [2 + 1e-9]], dtype=torch.float64)
    close(model(around).diff(dim=0), 0, 1e-8)
    close(slope(model, around, 1), [0, 0, 3])


def test_after_an_inferred_instant_the_residual_begins_smoothly():
    problem = problem_of("time t in [0, 3]\nfield u(t), v(t)\ninfer a = 1\nu' = -2*u + delta(t - a)\nv'' = u - v")
    terms = problem.residuals(singular_part(problem), torch.tensor([[1 + 1e-4]], dtype=torch.float64))
    close(torch.stack(list(terms.values())), 0, 1e-6)
    close(singular_part(problem)(torch.tensor([[0.999], [1 + 1e-12]], dtype=torch.float64)).diff(dim=0), [[1, 0]])


def test_a_source_on_a_plane_is_a_jump_of_the_flux():
    problem = problem_of(f"{LINE}let k = 2 if x < 0.5 else 1\n-(k*u')' + 3*u*delta(x - 0.5) = 2*delta(x - 0.5)")
    tent = model_of(lambda x: 2 / 9 * (1 - (2 * x - 1).abs()))
    at = torch.tensor([[0.5]], dtype=torch.float64)
    terms = values_of(problem, *blocks_of(problem, "interface"), tent, at, normals=torch.ones_like(at))
    assert len(terms) == 2
    close(torch.stack(list(terms.values())), 0, 1e-8)


@pytest.mark.parametrize(
    ("text", "place", "width"),
    [
        ("space x in [0, 2] periodic\nfield u(x)\nu - u'' = 3*delta(x)", 0, 2e-4),
        (f"{LINE}u = 3*delta(x - 0.25)", 0.25, 1e-4),
    ],
)
def test_a_gaussian_has_the_sources_total(text, place, width):
    problem = problem_of(text)
    points = place + width * torch.linspace(-8, 8, 161, dtype=torch.float64)[:, None]
    close(-problem.residuals(model_of(lambda x: 0 * x), points)["pde"].sum() * width / 10, 3, 1e-6)
    assert [line for _, line in problem.manifest["needs_patches"]] == [3]


@pytest.mark.parametrize(
    "text",
    [
        f"{PLANE}infer a = 0.4\nu_x = lap(u) + delta(x - a)*delta(y - 0.7)",
        f"{PLANE}div(exp(x*y)*grad(u)) + sin(u) = {POINT}",
        f"{PLANE}div((1 + u^2)*grad(u)) = {POINT}",
        f"{PLANE}lap(u) = sin(y)*delta(x - 0.3)",
        f"{SHEET}u_t = lap(u) + sin(t)*{POINT}",
        f"{ROD}u_t + u*u_x = u_xx + sin(x)*delta(t - 0.5)",
    ],
)
def test_gradient_terms(text):
    problem = problem_of(text)
    points = scatter(problem)
    points[:4, :2] = torch.tensor([0.4, 0.7]) + 1e-4 * points[:4, :2] * ("u^2" in text) + 0.01 * ("u^2" not in text)
    assert_gradient_terms_match_autograd(problem, problem.constrain(network(problem.inputs, problem.outputs)), points)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{ROD}u_t = u_xx + delta(x - t)", "one coordinate minus a fixed place"),
        (f"{LINE}u'' = delta(x^2 - 0.25)", "minus a fixed place"),
        (f"{LINE}u'' = delta(sin(x))", "minus a fixed place"),
        (f"{LINE}u'' = delta(x - u)", "minus a fixed place"),
        (f"{LINE}u'' = delta(x - 2)", "outside the range"),
        (f"{LINE}u'' = delta(x)", "edge of the domain"),
        (f"{PLANE}domain box - disk([0.4, 0.7], 0.1)\nlap(u) = {POINT}", "outside the domain"),
        (f"{LINE}u'' = delta(x - 0.5)^2", "only be a factor"),
        (f"{LINE}u'' = diff(delta(x - 0.5), x)", "only be a factor"),
        (f"{LINE}u'' = delta(x - 0.5)*delta(x - 0.2)", "same coordinate"),
        (f"{LINE}u = integral(u(s)*delta(s - 0.5), s, 0, 1)", "integration variable"),
        (f"{CLOCK}u' = -u*delta(t - 1)", "cannot depend on `u`"),
        (f"{ROD}u_t = u_xx\nu(x, 0) = delta(t - 0.5)", "one value here"),
        (f"{CLOCK}infer a = 1\nu' = -u^2 + delta(t - a)", "inferred place"),
        (f"{PLANE}infer a = 0.5\ndiv(exp(x)*grad(u)) = delta(x - a)*delta(y - 0.5)", "uniform coefficients"),
        (f"{CLOCK}caputo(u, t, 0.5) = delta(t - 1)", "instant source"),
        (f"{LINE}u'' = 1\nguess u = delta(x - 0.5)", "no value at a point"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(InputError, match=f"spec.pde:{len(text.splitlines())}:.*{words}"):
        problem_of(text)


@pytest.mark.parametrize("name", ["delta", "gamma", "polygamma", "caputo", "besselj", "besselk", "spherical"])
@pytest.mark.parametrize(
    ("declaration", "use"),
    [("const {} = 2", "{}"), ("infer {} = 2", "{}"), ("let {} = 2", "{}"), ("let {}(s) = s + 1", "{}(1)")],
)
def test_a_declared_name_keeps_its_meaning(name, declaration, use):
    problem = problem_of(f"{LINE}{declaration.format(name)}\nu = {use.format(name)}*besseli(0, 0*x)")
    close(problem.residuals(model_of(lambda x: 0 * x), scatter(problem))["pde"], -2)
    if declaration.startswith("const"):
        close(type(problem)(**{name: 3.0}).residuals(model_of(lambda x: 0 * x), scatter(problem))["pde"], -3)
