"""A layer that grows from zero thickness, where its equations are singular.

While the layer is thin, its fields are straight lines across it, and its conditions then give the end's speed. If that
goes as thickness^m time^n, the thickness is c time^p with p = (n + 1)/(1 - m). What is trained is the factor c, as a
function of time that is smooth and far from zero.
"""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from pdec.compiler.expressions.calculus import move
from pdec.compiler.expressions.nodes import Jet, Moved, NormalPart, fields_in, jets, rewrite, without_lets
from pdec.compiler.mapping.members import SAME, Members
from pdec.errors import InputError
from pdec.language.nodes import INFINITY
from pdec.language.spec import Coordinate, Equation

_EARLY = 1e-9  # of the whole time
_THICKNESSES = 10.0 ** np.arange(-60, 20, 0.25)
_ITERATIONS = 8  # of Newton's method, on conditions that are mostly linear


@dataclass(frozen=True)
class Growth:
    """`field` is `start + factor * share^power`, for the share of the time that has passed."""

    field: str
    start: sp.Expr
    factor: float
    power: float


def starts_empty(members: Members, coordinate: Coordinate) -> bool:
    time, thickness = members.time, coordinate.high - coordinate.low
    if time is None or thickness.has(INFINITY) or members.is_fixed(thickness):
        return False
    first = members.points | {time.symbol: np.full(members.count, members.probe.bounds[time.symbol][0])}
    at_start, end = (members.probe(members.lower(own), first) for own in (thickness, coordinate.high))
    return bool((abs(at_start) <= SAME * abs(end)).all())


def growth_of(members: Members, coordinate: Coordinate) -> Growth | None:
    """None if the motion is prescribed."""
    thickness = without_lets(members.lower(coordinate.high - coordinate.low))
    if not (unknown := jets(thickness)):
        return None
    end = min(unknown, key=str)
    stated, slope = members.initial(end.field), thickness.diff(end)
    if len(unknown) > 1 or stated is None or not members.lower.is_constant(slope):
        message = "a range can grow from zero thickness only if one of its ends is a field, which has an initial value"
        raise InputError(message, coordinate.span, "solve one half of a symmetric layer, or start it a little thick")
    layer, sign = _Layer(members, coordinate, end), np.sign(members.lower.number(slope))
    assert members.time is not None
    early = _EARLY * members.probe.width(members.time.symbol)
    with np.errstate(all="ignore"):
        speeds = sign * layer.speeds(_THICKNESSES, early)
        outruns = speeds * early > _THICKNESSES
        size = _THICKNESSES[last := len(outruns) - 1 - np.argmax(outruns[::-1])]
        m, n = np.log2(sign * layer.speeds(size * np.array([2, 1]), early * np.array([1, 2])) / speeds[last])
        power = np.round(4 * (n + 1) / (1 - m)) / 4
        factor = size * (speeds[last] * early / size / power) ** (1 / (1 - m)) / _EARLY**power
    if not (outruns.any() and m < 1 and power > 0 and np.isfinite(factor)):
        raise InputError(
            f"the range of `{coordinate.symbol}` starts with zero thickness, and its conditions do not make it grow",
            stated[0].span,
            f"check the sign of the equation for `{end.field}'`; a layer that appears later needs time to start there",
        )
    return Growth(end.field, stated[1], float(f"{factor / members.lower.number(slope):.2g}"), float(power))


class _Layer:
    """The conditions of a thin layer. Each field has a value at the lower end, and a rise across the layer."""

    def __init__(self, members: Members, coordinate: Coordinate, end: Jet) -> None:
        assert members.time is not None
        self.members, self.coordinate, self.end, self.time = members, coordinate, end, members.time.symbol
        self.thickness, self.rate = sp.Dummy(real=True), sp.Dummy(real=True)  # the rate is thickness times speed
        across = [name for name, jet in members.lower.fields.items() if coordinate.symbol in jet.coordinates]
        self.lines = {name: (sp.Dummy(real=True), sp.Dummy(real=True)) for name in across}
        self.unknowns = [self.rate, *(own for pair in self.lines.values() for own in pair)]
        later = (equation for equation in members.spec.equations if not members.is_initial(equation))
        stated = (residual for equation in later for residual in self._conditions(equation))
        self.residuals = [residual for residual in stated if residual.has(*self.unknowns)]  # not another phase's

    def speeds(self, thicknesses: np.ndarray, since: np.ndarray | float) -> np.ndarray:
        members = self.members
        known = {own: values[0] for own, values in members.points.items()}
        known |= {self.thickness: thicknesses, self.time: members.probe.bounds[self.time][0] + since}
        slopes = [[members.slope(residual, own) for own in self.unknowns] for residual in self.residuals]
        values = np.ones((len(self.unknowns), len(thicknesses))) * thicknesses
        values[1::2] = 1
        for _ in range(_ITERATIONS if slopes else 0):
            at = known | dict(zip(self.unknowns, values, strict=True))
            misses = np.array([members.probe(residual, at).real for residual in self.residuals]).T
            matrix = np.array([[members.probe(own, at).real for own in row] for row in slopes]).transpose(2, 0, 1)
            values -= _solved(np.nan_to_num(matrix), misses).T
        return values[0] / thicknesses * bool(slopes)

    def _conditions(self, equation: Equation) -> list[sp.Expr]:
        axis, residual = self.coordinate.symbol, without_lets(self.members.residual(equation))
        if fields_in(residual).isdisjoint(self.lines):
            return [self._straight(residual, 1)] * (self.end.field in fields_in(residual))
        places = [value for own, value in equation.region.pins if own == axis]
        ends = self.coordinate.low, self.coordinate.high
        for place in equation.region.places:
            places += [place.value] if place.coordinate == axis else ends if place.coordinate is None else []
        return [self._straight(residual, int(place == ends[1])) for place in places]

    def _straight(self, residual: sp.Expr, side: int) -> sp.Expr:
        members, axis = self.members, self.coordinate.symbol
        ends = [without_lets(members.lower(end)) for end in (self.coordinate.low, self.coordinate.high)]

        def rule(node: sp.Basic) -> sp.Expr | None:
            if isinstance(node, NormalPart):
                return sp.Integer((2 * side - 1) * (node.args[0] == axis))
            if not isinstance(node, Jet | Moved):
                return None
            jet, *position = node.args or (node, *node.coordinates)
            if jet.field in self.lines:
                (value, rise), place = self.lines[jet.field], position[jet.coordinates.index(axis)]
                share = side if place == axis else int(place == ends[1])
                return {(): value + share * rise, (axis,): rise / self.thickness}.get(jet.axes, sp.S.Zero)
            if jet.field == self.end.field and jet.axes == (self.time,):
                return self.rate / self.thickness
            stated = members.initial(jet.field)
            start = sp.S.Zero if jet.order else stated[1] if stated else sp.S.One
            return start + self.thickness / (ends[1] - ends[0]).diff(jet) if jet == self.end else start

        return move(rewrite(residual, rule), {axis: rewrite(ends[side], rule)})


def _solved(matrices: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """By least squares, with rows and columns brought to one size."""
    rows = abs(matrices).max(axis=2, keepdims=True).clip(np.finfo(float).tiny)
    columns = abs(matrices / rows).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    return (np.linalg.pinv(matrices / rows / columns) @ (sides[..., None] / rows))[..., 0] / columns[:, 0]
