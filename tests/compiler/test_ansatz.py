"""Which conditions are built in, that they then hold, and that a stored layout brings back the same fields."""

import json

import pytest
import torch

from pdec.errors import InputError
from tests.support.compiled import blocks_of, close, network, problem_of, scatter, values_of

SQUARE = "space x in [0, 1], y in [0, 2]\nfield u(x, y)\nlap(u) = 1\n"
STRING = "space x in [0, 2]\ntime t in [0, 1]\nfield u(x, t)\nconst c = 2\nu_tt = c*u_xx\n"
DISK = "space x in [-1, 1], y in [-1, 1]\ndomain disk([0, 0], 1)\nfield u(x, y)\nlap(u) = 1\n"
HARD = [
    STRING + "u(0, t) = u(2, t) = 0\nu(x, 0) = sin(pi*x)\nu_t(x, 0) = 0",
    STRING + "u_x(0, t) = 0\nu(2, t) = c\nu(x, 0) = c*cos(pi*x)",
    "space x in [0, 1]\nfield u(x)\nu'' = 1\nu(0) = 1/3\nu'(1) = -2*(u(1) - 5)",
    "time t in [0, 1]\nfield h(t) complex\nh' = 1j*h\nh(0) = 1 + 2j",
]


def flagged(problem, flag):
    return [term["name"] for block in blocks_of(problem, "condition") for term in block["terms"] if term.get(flag)]


@pytest.mark.parametrize("text", HARD)
def test_hard_conditions_hold_for_any_network(text):
    problem = problem_of(text)
    model = problem.constrain(network(problem.inputs, problem.outputs))
    names = [coordinate["name"] for coordinate in problem.manifest["coordinates"]]
    for block in blocks_of(problem, "condition"):
        points = scatter(problem, **{names[axis]: value for axis, value in block["region"]["pins"]})
        for name, value in values_of(problem, block, model, points).items():
            assert name in flagged(problem, "hard")
            close(value, 0)


@pytest.mark.parametrize("text", [*HARD, SQUARE + "ansatz u = 1e4*x*net\nu = 0 on x = 0"])
def test_a_stored_layout_gives_the_same_fields(text):
    problem = problem_of(text)
    again = problem_of(text, layout=json.loads(json.dumps(problem.manifest["layout"])))
    net, points = network(problem.inputs, problem.outputs), scatter(problem)
    close(again.constrain(net)(points), problem.constrain(net)(points), 1e-13)
    assert again.manifest["blocks"] == problem.manifest["blocks"]


def test_a_stored_layout_overrules_the_compiler():
    text = "space x in [0, 1]\nfield u(x)\nu'' = 1\nleft: u(0) = 0\nright: u(1) = 0"
    layout = {"outputs": [{"field": 0, "offset": 0, "scale": 7}], "ansatz": {"u": "sin(x)*net"}, "hard": ["left"]}
    problem = problem_of(text, layout=layout)
    points = scatter(problem)
    close(problem.constrain(lambda features: 0 * features + 1)(points), 7 * points.sin())
    assert flagged(problem, "hard") == ["left"]
    with pytest.raises(InputError, match="do not fit"):
        problem_of(text, layout={"outputs": []})


@pytest.mark.parametrize(
    ("conditions", "hard"),
    [
        ("a: u = x*y on boundary", ["a"]),
        ("a: u = 0 on boundary where y < 2\nb: u = x*(1 - x) on y = 2", ["a", "b"]),
        ("a: u = 0 on boundary where y < 1", []),
        ("a: u^2 = 1 on x = 0", []),
        ("a: u(0, 0) = 1", []),
        ("a: u(0, y) = u(1, y)", []),
        ("a: u_y = 1 on x = 0", []),
        ("infer q = 1\na: u = q on x = 0", []),
    ],
)
def test_only_linear_conditions_on_whole_faces_are_built_in(conditions, hard):
    assert flagged(problem_of(SQUARE + conditions), "hard") == hard


def test_on_other_domains_only_the_start_is_built_in():
    head = (
        "space x in [-1, 1], y in [-1, 1]\ntime t in [0, 1]\ndomain disk([0, 0], 1)\nfield u(x, y, t)\nu_t = lap(u)\n"
    )
    assert flagged(problem_of(head + "start: u = 1 - x^2 - y^2 on t = 0\nwall: u = 0 on boundary"), "hard") == ["start"]


@pytest.mark.parametrize(
    ("text", "met"),
    [
        (SQUARE + "ansatz u = sin(pi*x)*net + x\na: u(0, y) = 0\nb: u(1, y) = 1\nc: u(x, 0) = x", ["a", "b"]),
        (SQUARE + "ansatz u = x^2*net\na: dn(u) = 0 on x = 0\nb: u = 0 on boundary", ["a"]),
        (SQUARE + "ansatz u = x*net + 1e-20\na: u = 0 on x = 0", []),
        (DISK + "ansatz u = (1 - x^2 - y^2)*net + 2\na: u = 2 on boundary", ["a"]),
        (DISK + "ansatz u = (1 - x^2)*net\na: u = 0 on boundary", []),
    ],
)
def test_what_the_users_ansatz_meets(text, met):
    assert flagged(problem_of(text), "met") == met


def test_the_users_ansatz_stays_when_constraints_are_soft():
    problem = type(problem_of(SQUARE + "ansatz u = x*exp(net) + 300\nu = 300 on x = 0"))(hard=False)
    close(problem.constrain(network(2, 1))(scatter(problem, x=0)), 300)
    assert problem.offsets == [0] and problem.manifest["layout"]["nonlinear"]


def test_masks_allow_for_rounding():
    problem = problem_of(SQUARE + "u^2 = 0 on boundary where y < 2\nu^2 = 1 on boundary where not y < 2")
    points = torch.tensor([[0, 1.999], [0.5, 2 - 1e-14], [0.5, 2 + 1e-14]], dtype=torch.float64)
    masks = [problem.functions[block["region"]["where"]](points).tolist() for block in blocks_of(problem, "condition")]
    assert masks == [[True, False, False], [False, True, True]]


@pytest.mark.parametrize(
    ("start", "ends", "hard"),
    [
        ("x*(2 - x)", "u_x(0, t) = u_x(2, t)", []),
        ("sin(pi*x)", "u_x(0, t) = u_x(2, t)", ["start"]),
        ("2", "-u_x(2, t) = u(2, t)^4 - 1", []),
        ("1 + (x - 2)^2", "-u_x(2, t) = u(2, t)^4 - 1", ["start"]),
    ],
)
def test_a_start_that_contradicts_a_soft_condition_at_a_corner_stays_soft(start, ends, hard):
    text = f"space x in [0, 2]\ntime t in [0, 1]\nfield u(x, t)\nu_t = u_xx\nstart: u(x, 0) = {start}\n{ends}"
    assert flagged(problem_of(text), "hard") == hard
