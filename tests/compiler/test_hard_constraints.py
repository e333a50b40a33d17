import random

import numpy as np
import pytest
import sympy as sp
from sympy import Rational, cos, exp, pi, sin, sqrt

from pdec.compiler.hard_constraints import FaceCondition, hard_constraint
from pdec.errors import Span
from pdec.language.spec import Coordinate

x, y, t, L, h = sp.symbols("x y t L h", real=True)
VALUE, SLOPE, CURVATURE = (1,), (0, 1), (0, 0, 1)
HALF = Rational(1, 2)

# What a face may carry, and how a coordinate's two faces may be combined.
ENDS = {
    "free": [],
    "value": [VALUE],
    "clamped": [VALUE, SLOPE],
    "neumann": [SLOPE],
    "robin": [(h, 3)],
}


def interval(symbol, low=0, high=1, **flags):
    return Coordinate(symbol, "time" if symbol == t else "space", sp.S(low), sp.S(high), Span("spec.pde", 1), **flags)


def condition(name, axis, position, coefficients, value):
    return FaceCondition(name, axis, sp.S(position), tuple(map(sp.S, coefficients)), sp.S(value))


def left_side(field, axis, position, coefficients):
    return sum(c * field.diff(axis, k) for k, c in enumerate(coefficients)).xreplace({axis: position})


def conditions_of(field, coordinate, low, high):
    ends = [(coordinate.low, low), (coordinate.high, high)]
    axis = coordinate.symbol
    return [
        condition(f"{axis}={position}:{len(row)}", axis, position, row, left_side(field, axis, position, row))
        for position, rows in ends
        for row in rows
    ]


def assemble(constraint, net):
    return constraint.lift + sum(mask * (net.diff(*axes) if axes else net) for axes, mask in constraint.masks.items())


def met(*conditions, coordinates=None):
    constraint = hard_constraint(coordinates or [interval(x), interval(t)], [condition(*c) for c in conditions], {})
    return set(constraint.met) if constraint else set()


def heat(start, left=0, right=0):
    return ("start", t, 0, VALUE, start), ("left", x, 0, VALUE, left), ("right", x, 1, VALUE, right)


def test_allen_cahn_gets_the_ansatz_that_one_would_write():
    start = x**2 * cos(pi * x)
    walls = [condition(f"wall{end}", x, end, VALUE, -1) for end in (-1, 1)]
    found = hard_constraint([interval(x, -1, 1), interval(t)], [*walls, condition("start", t, 0, VALUE, start)], {})
    assert (found.lift, found.masks, len(found.met)) == (start, {(): t * (1 - x**2)}, 3)


def test_lift_terms_that_vanish_only_numerically_are_dropped():
    conditions = [condition("start", t, 0, VALUE, sin(h * x)), condition("right", x, L, VALUE, 0)]
    assert hard_constraint([interval(x, 0, L), interval(t)], conditions, {L: sp.S(3), h: pi}).lift == sin(h * x)


@pytest.mark.parametrize("seed", range(20))
def test_random_conditions_hold_for_any_network(seed):
    rng = random.Random(seed)

    def number():
        return Rational(rng.randint(-20, 20), 10)

    box = [interval(x, 1, L), interval(y, -2, rng.choice([1, 2])), interval(t, -1, HALF)]
    values = {L: Rational(5, 2), h: number()}
    truth = exp(number() * x + number() * y + number() * t) + x * y * t * number()
    start = [VALUE, SLOPE, CURVATURE][: rng.randint(0, 3)]
    conditions = [
        *conditions_of(truth, box[0], *rng.choices(list(ENDS.values()), k=2)),
        *conditions_of(truth, box[1], ENDS["value"], ENDS[rng.choice(["free", "value", "clamped"])]),
        *conditions_of(truth, box[2], *rng.sample([start, []], 2)),
    ]
    constraint = hard_constraint(box, conditions, values)
    assert constraint.met == {c.name for c in conditions}
    field = assemble(constraint, exp(x / 3 - y / 2 + t)).xreplace(values)
    for c in conditions:
        point = {k: 1.3 + rng.random() / 2 if k == x else rng.random() / 2 for k in (x, y, t) if k != c.axis}
        found = left_side(field.xreplace(point), c.axis, c.position.xreplace(values), c.coefficients)
        assert float((found - c.value).xreplace(point | values)) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("low", ["value", "clamped", "neumann", "robin"])
@pytest.mark.parametrize("high", ["free", "neumann", "robin"])
def test_the_ansatz_can_still_be_any_function_that_meets_the_conditions(low, high):
    truth, values, box = exp(x) + sin(3 * x), {h: sp.S(2)}, [interval(x, -1, 1)]
    constraint = hard_constraint(box, conditions_of(truth, box[0], ENDS[low], ENDS[high]), values)
    points = np.cos(np.linspace(0, np.pi, 200))

    def at_points(expression):
        return sp.lambdify(x, expression.xreplace(values))(points)

    nets = [np.polynomial.Chebyshev.basis(degree) for degree in range(40)]
    columns = [sum(at_points(m) * net.deriv(len(axes))(points) for axes, m in constraint.masks.items()) for net in nets]
    matrix, target = np.transpose(columns), at_points(truth - constraint.lift)
    assert np.abs(matrix @ np.linalg.lstsq(matrix, target)[0] - target).max() < 1e-9


@pytest.mark.parametrize("low, length", [(0, Rational(1, 10**6)), (0, 10**6), (10**7, 3)])
@pytest.mark.parametrize("rows", [[VALUE], [VALUE, SLOPE], [SLOPE], [(h, 1)]], ids=str)
def test_masks_are_of_order_one_in_any_units(low, length, rows):
    box, values = [interval(x, low, low + length)], {h: 1000 / sp.S(length)}
    constraint = hard_constraint(box, conditions_of(sp.S.Zero, box[0], [VALUE], rows), values)
    field = assemble(constraint, 1 + (x - low) / length).xreplace(values)
    assert 0.2 < np.abs(sp.lambdify(x, field)(float(low) + float(length) * np.linspace(0, 1, 101))).max() < 5


def test_an_insulated_end_leaves_the_lift_at_the_other_ends_temperature():
    conditions = [condition("left", x, 0, SLOPE, 0), condition("right", x, 1, VALUE, 300)]
    assert hard_constraint([interval(x)], conditions, {}).lift == 300


@pytest.mark.parametrize("rows", [((1, 1), VALUE), (SLOPE, SLOPE)], ids=str)
def test_conditions_that_fix_no_straight_line_are_lifted_too(rows):
    conditions = [condition(str(end), x, end, row, end + 1) for end, row in enumerate(rows)]
    lift = hard_constraint([interval(x)], conditions, {}).lift
    assert [left_side(lift, x, sp.S(end), row) for end, row in enumerate(rows)] == [1, 2]


def test_values_that_disagree_at_a_corner_both_stay_soft():
    assert met(*heat(x)) == {"left"}


def test_a_flat_start_against_a_convective_face_stays_soft():
    assert met(("start", t, 0, VALUE, 1), ("left", x, 0, SLOPE, 0), ("right", x, 1, (2, 1), 0)) == {"left"}


def test_a_soft_condition_keeps_a_neighbour_that_contradicts_it_soft():
    moment = ("moment", x, 0, CURVATURE, 0)
    assert met(*heat(sin(pi * x)), moment) == {"start", "left", "right"}
    assert met(*heat(x * (1 - x)), moment) == {"left", "right"}


@pytest.mark.parametrize(
    "bump",
    [
        sp.Abs(x - HALF),
        sp.Max(x, HALF),
        sp.Piecewise((1, x < HALF), (2, True)),
        sqrt(x),
        ((x - 1 / pi) ** 2) ** Rational(1, 3),
        1 / (x - 1 / pi),
        sp.tan(2 * x),
    ],
    ids=str,
)
def test_rough_data_stay_soft_while_faces_that_agree_with_them_do_not(bump):
    assert met(*heat(x * (1 - x) * bump)) == {"left", "right"}


@pytest.mark.parametrize("bump", [1 / (1 + 25 * x**2), sqrt(1 + x), sp.log(2 - x), 2**x, sp.sech(9 * x)], ids=str)
def test_smooth_data_are_built_in(bump):
    assert met(*heat(x * (1 - x) * bump)) == {"start", "left", "right"}


@pytest.mark.parametrize("left", [sqrt(t), sp.Piecewise((1, t > 0), (0, True)), sp.Function("table")(t), h], ids=str)
def test_data_that_leap_from_a_corner_or_are_unknown_there_keep_it_soft(left):
    assert met(*heat(0, left)) == {"right"}


@pytest.mark.parametrize(
    "start, expected",
    [(sin(pi * x), {"start"}), (exp(-50 * x**2), {"start"}), (x**2 * cos(pi * x), set()), (sin(x), set())],
    ids=str,
)
def test_data_must_be_smoothly_periodic(start, expected):
    assert met(("start", t, 0, VALUE, start), coordinates=[interval(x, -1, 1, periodic=True), interval(t)]) == expected


def test_two_conditions_on_one_thing_are_met_together_or_not_at_all():
    assert met(("a", x, 0, VALUE, t), ("b", x, 0, (2,), 2 * t)) == {"a", "b"}
    assert met(("a", x, 0, VALUE, t), ("b", x, 0, VALUE, 2 * t)) == set()


def test_a_name_is_met_only_if_all_of_its_faces_are():
    assert met(("walls", x, 0, VALUE, 0), ("walls", x, 1, VALUE, 0), ("start", t, 0, VALUE, x)) == set()


def test_slopes_are_built_in_along_one_coordinate_only():
    slopes = ("left", x, 0, SLOPE, 0), ("bottom", y, 0, SLOPE, 0), ("top", y, 1, SLOPE, 0)
    assert met(*slopes, coordinates=[interval(x), interval(y)]) == {"bottom", "top"}


@pytest.mark.parametrize("soft", [("inside", x, HALF, VALUE, 0), ("varying", x, 0, (t, 1), 0), ("no", t, 0, SLOPE, 0)])
def test_other_kinds_of_condition_stay_soft(soft):
    assert met(soft) == set()
