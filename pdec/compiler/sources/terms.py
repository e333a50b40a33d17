"""The terms of an equation that hold `delta`, taken apart from the rest."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp

from pdec.compiler.expressions.nodes import find, jets
from pdec.compiler.lowering import Lowering, Unsupported
from pdec.compiler.probe import Probe
from pdec.compiler.sources.coefficients import HAIR
from pdec.language.nodes import Delta, Named
from pdec.language.spec import Equation, SourceTerm

_Deltas = tuple[Delta, ...]


def separated(lower: Lowering, equation: Equation) -> tuple[Equation, list[SourceTerm]]:
    """The equation without its sources, and the sources."""
    if not find(Delta, equation.left, equation.right):
        return equation, []
    left, right = _by_deltas(equation.left), _by_deltas(equation.right)
    plain = replace(equation, left=left.pop((), sp.S.Zero), right=right.pop((), sp.S.Zero))
    if not jets(lower(plain.left - plain.right)):
        raise Unsupported("no field is left to balance this source", "give the equation a term without `delta`")
    sources = []
    for deltas in {**left, **right}:
        source = SourceTerm(plain, dict(node.args for node in deltas), right.get(deltas, 0) - left.get(deltas, 0))
        _check_axes(source, deltas)
        _check_strength(lower, source)
        sources += [source] * (source.strength != 0)
    return plain, sources


def check_place(probe: Probe, source: SourceTerm) -> None:
    """On the boundary, it would be in doubt how much of a source lies within."""
    places = {axis: place for axis, place in source.places.items() if axis in probe.space}
    if not places or not all(map(probe.lower.is_constant, places.values())):
        return
    sides = sides_within(probe, places)
    if source.equation.interior and not np.all(sides, axis=0).any():
        if not np.any(sides):
            raise Unsupported("this source lies outside the domain", "move it, or remove it")
        hint = "state it as a flux in the condition there; on the axis of a `radial` or `spherical` coordinate, start"
        raise Unsupported("this source lies on the edge of the domain", f"{hint} the range at a small radius")


def sides_within(probe: Probe, places: Mapping[sp.Symbol, sp.Expr]) -> np.ndarray:
    """Whether each quadrant about a place lies in the domain, for many values of the other coordinates."""
    coordinates = [c for c in probe.spec.coordinates if c.symbol in places and c.kind == "space"]
    points, sides = probe.scatter(1024), []
    for signs in product(*([0] if c.periodic else [-1, 1] for c in coordinates)):
        for axis, sign in zip((c.symbol for c in coordinates), signs, strict=True):
            points[axis] = np.full(1024, probe(places[axis], {}) + sign * HAIR * probe.width(axis))
        sides.append(probe.in_domain(points))
    return np.array(sides)


def _by_deltas(node: sp.Expr) -> dict[_Deltas, sp.Expr]:
    """The expression as a sum of products of deltas, each with its factor."""
    if not find(Delta, node):
        return {(): node}
    if isinstance(node, Delta):
        return {(node,): sp.S.One}
    if isinstance(node, Named):
        return _by_deltas(node.args[1])
    sums = defaultdict(list)
    if node.is_Add:
        for deltas, factor in (pair for term in node.args for pair in _by_deltas(term).items()):
            sums[deltas].append(factor)
    elif node.is_Mul:
        if sum(bool(find(Delta, factor)) for factor in node.args) > len({own.args[0] for own in find(Delta, node)}):
            raise _squared()
        for pairs in product(*(_by_deltas(factor).items() for factor in node.args)):
            deltas = tuple(sp.ordered(own for some, _ in pairs for own in some))
            sums[deltas].append(sp.Mul(*(factor for _, factor in pairs)))
    elif isinstance(node, sp.Piecewise) and not find(Delta, *(condition for _, condition in node.args)):
        cases = [(_by_deltas(value), condition) for value, condition in node.args]
        for deltas in dict.fromkeys(deltas for parts, _ in cases for deltas in parts):
            sums[deltas].append(sp.Piecewise(*((parts.get(deltas, 0), test) for parts, test in cases), evaluate=False))
    else:
        raise Unsupported(
            "`delta` can only be a factor of a term: it cannot be under a function, power, derivative or integral",
            "for a dipole, write two opposite sources close together",
        )
    return {deltas: sp.Add(*factors) for deltas, factors in sums.items()}


def _squared() -> Unsupported:
    message = "a product of two deltas of the same coordinate has no meaning"
    return Unsupported(message, "add the sources, as in `delta(x - 1) + delta(x - 2)`")


def _check_axes(source: SourceTerm, deltas: _Deltas) -> None:
    if len(source.places) < len(deltas):
        raise _squared()
    across = {place.coordinate for place in source.equation.region.places}
    for axis in source.places:
        if axis not in source.equation.free or axis in across:
            message = "this `delta` is of a coordinate that has one value here, so it is infinite or zero throughout"
            raise Unsupported(message, "use it in a line that holds along its coordinate")


def _check_strength(lower: Lowering, source: SourceTerm) -> None:
    """Of order m along the k coordinates of its source, an equation leaves derivatives below m - k continuous."""

    def order(jet: sp.Symbol) -> int:
        return sum(axis in source.places for axis in jet.axes)

    rest = jets(lower(source.equation.left - source.equation.right))
    for jet in sorted(jets(lower(source.strength)), key=str):
        highest = max((order(own) for own in rest if own.field == jet.field), default=0)
        if highest and order(jet) >= highest - len(source.places):
            raise Unsupported(
                f"this source makes `{jet}` jump or grow without bound, so its strength cannot depend on `{jet}`",
                "write the source as a narrow Gaussian of the width that it really has",
            )
