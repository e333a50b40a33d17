"""Scales, weights and the other facts that the manifest states about a problem."""

import pytest

from pdec.compiler import compile_spec
from pdec.language import parse_spec

ROD = "space x in [0, 1]\ntime t in [0, 2]\nfield u(x, t)\n"
FLOW = """
const L = {length}, V = {value}
space x in [0, L], y in [0, L]
field u(x, y), v(x, y), p(x, y)
let U = [u, v]
dot(U, grad(U)) + grad(p) = V*L/100*lap(U)
div(U) = 0
U = [4*V*x*(L - x)/L^2, 0] on y = L
U = 0 on boundary where y < L
"""


def program_of(text, **options):
    return compile_spec(parse_spec(text, **options))


@pytest.mark.parametrize(("length", "value"), [(1e-6, 1), (1, 1e6), (1e6, 1e-6)])
def test_scales_and_weights_follow_the_units(length, value):
    plain, scaled = (program_of(FLOW.format(length=a, value=b)) for a, b in ((1, 1), (length, value)))
    for before, after, unit in zip(plain.outputs, scaled.outputs, (value, value, value**2), strict=True):
        assert (after.offset / unit, after.scale / unit) == pytest.approx((before.offset, before.scale), rel=0.02)
    for name, unit in {"pde1": value**2 / length, "pde3": value / length, "pde3_x": value / length**2}.items():
        assert scaled.weights[name] * unit**2 == pytest.approx(plain.weights[name], rel=0.05)


@pytest.mark.parametrize(
    ("equations", "offset", "variation"),
    [
        ("u'' = 0\nu(0) = 300\nu(1) = 310", 305, 5),
        ("2e11*u'''' = 1e3\nu(0) = u(1) = u''(0) = u''(1) = 0", 0, 5 / 384 * 5e-9),
        ("u'' = 1e4*sin(20*pi*x)\nu(0) = u(1) = 0", 0, 1e4 / 400 / 9.87),
        ("u'' = 0\nu'(0) = -50\nu'(1) = -10*(u(1) - 293)", 293, 50),
        ("u'' = -u^3\nguess u = 8*x\nu(0) = 0", 4, 4),
    ],
)
def test_scales_are_of_the_size_of_the_solution(equations, offset, variation):
    (output,) = program_of("space x in [0, 1]\nfield u(x)\n" + equations).outputs
    assert output.offset == pytest.approx(offset, abs=0.02 * variation)
    assert variation / 5 < output.scale < 5 * variation


def test_the_known_answer_has_no_say():
    text = ROD + "u_t = u_xx\nu(x, 0) = sin(pi*x)\n"
    plain, told = program_of(text), program_of(text + "exact u = 1000*x")
    assert (plain.outputs, plain.weights, plain.ansatz) == (told.outputs, told.weights, told.ansatz)


def test_given_weights_are_obeyed():
    weights = program_of(ROD + "u_t = u_xx weight 3\nset scaling = none, gradient_weight = [0.1, 0]").weights
    assert weights == {"pde": 3, "pde_x": 0.3, "pde_t": 0}


@pytest.mark.parametrize(
    ("conditions", "start"),
    [("u(x, 0) = x", 0), ("u(x, 2) = x", 2), ("u(x, 1) = x", None), ("u(x, 0) = u(x, 2)", None), ("u(0, t) = 1", None)],
)
def test_where_time_starts(conditions, start):
    structure = program_of(ROD + "u_t = u_xx\n" + conditions).structure
    assert (structure.start, structure.marches) == (start, start is not None)


@pytest.mark.parametrize(
    ("right", "linear"), [("x*u_xx + integral(u)", True), ("u*u_x", False), ("(u if u > 0 else 0)", False)]
)
def test_linearity(right, linear):
    assert program_of(f"{ROD}u_t = {right}").structure.linear == linear


def test_breaks_are_the_times_of_jumps_and_kinks():
    text = ROD + "u_t = u_xx + (1 if sin(2*pi*t) > 0 else 0)\nu(0, t) = min(t, 0.2)"
    assert program_of(text).structure.breaks == (0.2, 0.5, 1.0, 1.5)


def test_data_set_a_scale_and_leave_a_coefficient_ungoverned(tmp_path):
    (tmp_path / "u.csv").write_text("x,u\n0.2,40\n0.5,\n0.8,60\n")
    program = program_of("space x in [0, 1]\nfield k(x), u(x)\ndata \"u.csv\"\n(k*u')' = 1", folder=tmp_path)
    assert program.structure.coefficients == ("k",)
    assert (program.outputs[1].offset, program.outputs[1].scale) == (50, 10)
