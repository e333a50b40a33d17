"""The length on which a solution varies along an unbounded coordinate. Half of the reference range lies within it.

Patches are refined where they are needed, so the length has only to be of the right order, whatever the units.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from numpy.lib.stride_tricks import sliding_window_view

from pdec.compiler.analysis.structure import is_affine
from pdec.compiler.expressions.nodes import Jet, Moved, Node, dependencies, fields_in, find, jets, rewrite, without_lets
from pdec.compiler.expressions.numeric import NotNumeric
from pdec.compiler.mapping.members import Members, formulas_of, primitives_of, written_in
from pdec.compiler.probe import Points
from pdec.language.nodes import INFINITY, Delta
from pdec.language.spec import Coordinate

_DECADE = 40  # lengths that are tried in each
_TRIED = 10.0 ** np.linspace(-15, 15, 30 * _DECADE + 1)
_DOMINANT = np.e  # times as large: above the 2 between the terms of a spherical Laplacian, and never a tie
_REACH = 2  # a field dies away over several of the lengths at which its terms balance
_ITERATIONS = 40  # for an amplitude, each of which takes a share off the error of its logarithm
_SETTLED = 1e-3  # of a formula's whole variation, left for the first or the last decade


def length_of(members: Members, coordinate: Coordinate) -> float:
    """The longest among the equations' own lengths, those of the formulas in them, and the sizes of the shapes."""
    spec, axis = members.spec, coordinate.symbol
    ends = [end for end in (coordinate.low, coordinate.high) if not end.has(INFINITY)]
    origin = float(members(ends[0])[0]) if ends else 0.0
    signs = [sign for sign in (-1, 1) if sign * INFINITY in (coordinate.low, coordinate.high)]
    residuals = [_local(members.residual(equation)) for equation in spec.equations]
    interior = [residual for residual, equation in zip(residuals, spec.equations, strict=True) if equation.interior]
    found: list[float] = []
    for sign in signs:
        points = {own: values[0] for own, values in members.points.items()} | {axis: origin + sign * _TRIED}
        trial = _Trial(
            members, axis, points, [residual for residual in residuals if residual not in interior], interior
        )
        with np.errstate(all="ignore"), suppress(NotNumeric):
            found += [length for residual in residuals for length in _features(members, residual, axis, points)]
            found += [_REACH * length for residual in interior for length in trial.balance(residual)]
    found += [abs(place - origin) for place in _places(members, axis)]
    return float(f"{max(found, default=0) or abs(origin) or 1:.1g}")


class _Trial:
    """Fields that vary over each of the tried lengths, by as much as their conditions or the other fields ask."""

    def __init__(
        self, members: Members, axis: sp.Symbol, points: Points, conditions: list[sp.Expr], equations: list[sp.Expr]
    ) -> None:
        self.members, self.axis, self.points = members, axis, points
        self.conditions, self.equations = conditions, equations

    def balance(self, residual: sp.Expr) -> Iterator[float]:
        """The length beyond which a field's lower derivatives outweigh its higher ones."""
        trial = self._values(residual, self._amplitudes)
        for field in sorted(fields_in(residual)):
            by_order: dict[int, np.ndarray] = defaultdict(lambda: 0 * _TRIED)
            for jet in sorted((jet for jet in jets(residual) if jet.field == field), key=str):
                response = self.members.probe(self.members.slope(residual, jet), trial)
                by_order[jet.axes.count(self.axis)] += abs(response) * self._size(jet)
            for split in sorted(by_order)[:-1]:
                lower, higher = (sum(v for k, v in by_order.items() if (k <= split) == own) for own in (True, False))
                lasting = sliding_window_view(lower > _DOMINANT * higher, _DECADE).all(axis=1)
                if first := int(np.argmax(lasting)):
                    yield float(_TRIED[first])
                    break

    def _size(self, jet: Jet) -> np.ndarray:
        return np.prod([np.ones_like(_TRIED), *(1 / self._width(axis) + 0 * _TRIED for axis in jet.axes)], axis=0)

    def _width(self, axis: sp.Symbol) -> np.ndarray | float:
        own = next(coordinate for coordinate in self.members.spec.coordinates if coordinate.symbol == axis)
        if (own.high - own.low).has(INFINITY) or not (width := float(self.members(own.high - own.low)[0])):
            return _TRIED  # a layer that starts from nothing has no width of its own either
        return width / (np.pi if own.kind == "space" else 1)

    def _values(self, residual: sp.Expr, amplitudes: dict[str, np.ndarray]) -> Points:
        return self.points | {jet: amplitudes[jet.field] * self._size(jet) for jet in jets(residual)}

    @cached_property
    def _amplitudes(self) -> dict[str, np.ndarray]:
        found = {field: self._stated(field) for field in sorted(fields_in(sp.Tuple(*self.equations)))}
        for _ in range(len(found) - 1):  # a field may be driven through a chain of all the others
            for field, residual in product(found, self.equations):
                if not found[field].any() and field in fields_in(residual):
                    found[field] = self._driven(field, residual, found)
        return {field: np.where(own > 0, own, 1.0) for field, own in found.items()}

    def _driven(self, field: str, residual: sp.Expr, amplitudes: dict[str, np.ndarray]) -> np.ndarray:
        """The amplitude at which a field's terms are as large as the others'."""
        own, read = np.ones_like(_TRIED), [jet for jet in jets(residual) if jet.field == field]
        load = abs(self.members.probe(residual, self._values(residual, amplitudes)))
        if not load.any():
            return 0 * own
        for _ in range(_ITERATIONS):
            at = self._values(residual, amplitudes | {field: own})
            slopes = (abs(self.members.probe(self.members.slope(residual, jet), at)) * self._size(jet) for jet in read)
            own = np.sqrt(own * load / sum(slopes))
        return np.nan_to_num(own * (load > 0), posinf=0)

    def _stated(self, field: str) -> np.ndarray:
        largest = 0 * _TRIED
        for residual in (own for own in self.conditions if fields_in(own) == {field} and is_affine(own)):
            at_rest = self.points | dict.fromkeys(jets(residual), 0.0)
            sizes = (
                abs(self.members.probe(self.members.slope(residual, j), at_rest)) * self._size(j)
                for j in jets(residual)
            )
            largest = np.fmax(largest, np.fmax.accumulate(abs(self.members.probe(residual, at_rest))) / sum(sizes))
        return largest


def _local(residual: sp.Expr) -> sp.Expr:
    """With every field taken at the point itself."""
    return without_lets(rewrite(residual, lambda node: node.args[0] if isinstance(node, Moved) else None))


def _features(members: Members, node: sp.Basic, axis: sp.Symbol, points: Points) -> Iterator[float]:
    """For each known formula that levels off, the distance within which it does half of its changing."""
    if axis not in dependencies(node) or isinstance(node, Node) and jets(node):
        return
    if isinstance(node, sp.Expr) and not jets(node) and INFINITY not in dependencies(node):
        changes = np.cumsum(abs(np.diff(members.probe(node, points))))
        if changes[_DECADE] + changes[-1] - changes[-_DECADE] < _SETTLED * changes[-1]:
            yield float(_TRIED[np.searchsorted(changes, changes[-1] / 2)])
            return
    for argument in node.args:
        yield from _features(members, argument, axis, points)


def _places(members: Members, axis: sp.Symbol) -> Iterator[float]:
    """Where the spec has shapes, sources and conditions."""
    spec, index = members.spec, members.space.index(axis)
    places = [node.args[1] for node in find(Delta, *written_in(spec)) if node.args[0] == axis]
    places += [value for equation in spec.equations for own, value in equation.region.pins if own == axis]
    for shape in primitives_of(spec):
        rows = formulas_of(shape)
        places += [rows[0][index] + sign * rows[1][0] for sign in (-1, 1) if shape.kind == "ball"]
        places += [row[index] for row in rows if shape.kind != "ball"]
    return (float(members(place)[0]) for place in places if not place.has(INFINITY))
