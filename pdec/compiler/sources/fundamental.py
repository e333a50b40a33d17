"""A point source as the fundamental solution of its equation, with the coefficients as they are at the source.

That serves equations of the second order in one field, steady or like the heat equation, and a plate's equation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import sympy as sp

from pdec.compiler.analysis.singularities import jumps_and_kinks
from pdec.compiler.expressions.calculus import derivative, move
from pdec.compiler.expressions.nodes import Jet, Moved, Spline, dependencies, find, is_complex, jets, named, rewrite
from pdec.compiler.expressions.solids import exactly
from pdec.compiler.probe import Probe
from pdec.compiler.sources.coefficients import (
    Singular,
    after,
    coefficient,
    formula_at,
    frozen,
    is_given,
    residual_of,
    sign_of,
)
from pdec.compiler.sources.faces import mirrored
from pdec.language.functions import ExponentialIntegral
from pdec.language.spec import Equation, SourceTerm

_LARGEST_EXPONENT = 80  # float32 ends at exp(88)
_TINY = sp.Float(1e-30)  # gives a plate's deflection a value under its load


@dataclass(frozen=True)
class _Operator:
    """capacity u_t + scale (div(M grad u) + b.grad u + c u), near a source.

    With r the distance in M's metric, u = exp(tilt) w leaves capacity w_t + scale (lap w - decay w). Unless the
    coefficients are `uniform`, b and c are left out.
    """

    field: Jet
    dimension: int
    capacity: sp.Expr
    scale: sp.Expr
    volume: sp.Expr  # the root of M's determinant
    r: sp.Expr
    square: sp.Expr  # of r, with no root whose derivatives would fail at the source
    tilt: sp.Expr
    decay: sp.Expr
    uniform: bool
    plate: bool = False  # it is scale lap(lap(u)) instead


def fundamental_solution(probe: Probe, source: SourceTerm, label: str) -> list[Singular]:
    """`label` ends the names of its parts. An inferred place needs a nearly smooth rest, so uniform coefficients."""
    time = next((c for c in probe.spec.coordinates if c.kind == "time"), None)
    source = mirrored(probe, source) or source
    places = {axis: source.places[axis] for axis in probe.space if axis in source.places}
    equation = source.equation if source.equation.interior else _started_by(probe, source.equation)
    strength, fixed = probe.lower(source.strength), all(map(probe.lower.is_constant, source.places.values()))
    if equation is None or not places or time and time.periodic:
        return []
    found = _operator(probe, equation, places, label, time and time.symbol) or _plate(probe, equation, places, label)
    if found is None or not is_given(probe, strength, found.field) or not (fixed or found.uniform):
        return []
    if (strength := frozen(probe, strength, source.places)) is None:
        return []
    if found.capacity == 0 or time is None:
        kernel = _steady(probe, found) if len(places) == len(source.places) and equation is source.equation else None
        part = None if kernel is None else -strength / found.scale * kernel
    elif equation is not source.equation:
        amount = strength / coefficient(residual_of(probe, source.equation), found.field)
        part = _released(probe, found, time.symbol, time.low, move(amount, places | {time.symbol: time.low}))
    elif time.symbol in source.places:
        part = _released(probe, found, time.symbol, source.places[time.symbol], strength / found.capacity)
    else:
        part = _continued(probe, found, time.symbol, time.low, strength)
    return [] if part is None else [Singular(found.field.field, part / found.volume)]


def _started_by(probe: Probe, condition: Equation) -> Equation | None:
    """The spec's one equation, if this condition gives the values that it starts from."""
    equations, region = [e for e in probe.spec.equations if e.interior], condition.region
    starts = [(c.symbol, c.low) for c in probe.spec.coordinates if c.kind == "time"]
    residual = residual_of(probe, condition)
    plain = not find(Moved, residual) and [jet.order for jet in jets(residual)] == [0]
    if len(equations) != 1 or region.places or list(region.pins) != starts or not plain:
        return None
    return equations[0] if is_given(probe, coefficient(residual, *jets(residual)), *jets(residual)) else None


def _leading(probe: Probe, equation: Equation, axes: Sequence[sp.Symbol], order: int) -> Jet | None:
    """The one field with derivatives of that order, if no other equation has them and the axes are all of its space."""
    used = jets(residual_of(probe, equation))
    fields = {jet.field for jet in used if jet.order >= order}
    if len(fields) != 1 or any(jet.order > order or jet.order > 1 and {*jet.axes} - {*axes} for jet in used):
        return None
    field = probe.lower.fields[fields.pop()]
    others = (residual_of(probe, e) for e in probe.spec.equations if e.interior and e.name != equation.name)
    shared = any(jet.field == field.field and jet.order >= order for jet in jets(sp.Tuple(*others)))
    whole = {*field.coordinates} & {*probe.space} == {*axes} and equation.region.where is None
    return field if whole and not shared and len(axes) <= 3 else None


def _operator(
    probe: Probe, equation: Equation, places: dict[sp.Symbol, sp.Expr], label: str, time: sp.Symbol | None
) -> _Operator | None:
    residual, axes = residual_of(probe, equation), list(places)
    if (field := _leading(probe, equation, axes, 2)) is None:
        return None
    second = [coefficient(residual, field.by(x).by(y)) / (1 + (x != y)) for x, y in product(axes, axes)]
    growth, *drift = lesser = [coefficient(residual, jet) for jet in (field, *map(field.by, axes))]
    main = [coefficient(residual, field.by(time)) if time in field.coordinates else sp.S.Zero, *second]
    # A memory of the field, as in a fractional derivative, changes how the singularity forms.
    if not all(is_given(probe, part, field) and time not in dependencies(part) for part in main) or find(
        Moved, residual
    ):
        return None
    uniform = not any(dependencies(part) & {*axes, time} or is_complex(part) for part in (*main, *lesser))
    uniform = uniform and all(is_given(probe, part, field) for part in lesser)
    capacity, *entries = there = [frozen(probe, part, places) for part in main]
    if None in there or not (scale := entries[0]) or capacity != 0 and sign_of(probe, capacity / scale) != -1:
        return None
    shape, offsets = sp.Matrix(len(axes), len(axes), entries) / scale, sp.Matrix([x - places[x] for x in axes])
    if not all(sign_of(probe, shape[:size, :size].det()) == 1 for size in range(1, len(axes) + 1)):
        return None
    slope = shape.inv() * sp.Matrix(drift) / (2 * scale) if uniform else 0 * offsets
    tilt, decay = -slope.dot(offsets), slope.dot(shape * slope) - growth / scale if uniform else sp.S.Zero
    if abs(probe(tilt, probe.scatter(256))).max() > _LARGEST_EXPONENT:
        return None
    square, volume = offsets.dot(shape.inv() * offsets), sp.sqrt(shape.det())
    r = named(sp.sqrt(square) if len(axes) > 1 else sp.Abs(offsets[0], evaluate=False), f"r{label}")
    return _Operator(field, len(axes), capacity, scale, volume, r, square, tilt, decay, uniform)


def _plate(probe: Probe, equation: Equation, places: dict[sp.Symbol, sp.Expr], label: str) -> _Operator | None:
    residual, axes = residual_of(probe, equation), list(places)
    if (field := _leading(probe, equation, axes, 4)) is None or any({*jet.axes} - {*axes} for jet in jets(residual)):
        return None
    scale = coefficient(residual, derivative(field, *axes[:1] * 4))
    rest = sp.expand(residual - scale * sp.Add(*(derivative(field, x, x, y, y) for x, y in product(axes, axes))))
    if any(jet.order == 4 for jet in jets(rest)) or not is_given(probe, scale, field):
        return None
    uniform = not jets(rest) and not dependencies(scale) & {*axes}
    square, scale = sp.Add(*((axis - places[axis]) ** 2 for axis in axes)), frozen(probe, scale, places)
    r, zero, one = named(sp.sqrt(square), f"r{label}"), sp.S.Zero, sp.S.One
    return _Operator(field, len(axes), zero, scale, one, r, square, zero, zero, uniform, plate=True) if scale else None


def _steady(probe: Probe, found: _Operator) -> sp.Expr | None:
    """The G for which the operator, over its scale, gives -delta."""
    r, sign = found.r, sign_of(probe, found.decay)
    if sign is None or sign == 0 and found.decay != 0:
        return None
    k, share = sp.sqrt(sign * found.decay), r / exactly(max(map(probe.width, probe.space)))
    if found.plate:
        kernels = {1: -(r**3) / 12, 2: -(r**2) * sp.log(share + _TINY) / (8 * sp.pi), 3: r / (8 * sp.pi)}
    elif sign > 0:
        kernels = {
            1: sp.exp(-k * r) / (2 * k),
            2: sp.besselk(0, k * r) / (2 * sp.pi),
            3: sp.exp(-k * r) / (4 * sp.pi * r),
        }
    elif sign < 0:
        kernels = {1: -sp.sin(k * r) / (2 * k), 2: -sp.bessely(0, k * r) / 4, 3: sp.cos(k * r) / (4 * sp.pi * r)}
    else:
        kernels = {1: -r / 2, 2: -sp.log(share) / (2 * sp.pi), 3: 1 / (4 * sp.pi * r)}
    return sp.exp(found.tilt) * kernels[found.dimension]


def _released(probe: Probe, found: _Operator, time: sp.Symbol, instant: sp.Expr, amount: sp.Expr) -> sp.Expr | None:
    """The heat kernel. At first it is too narrow for any points, so nothing else may feel it."""
    if not found.uniform or len(probe.spec.fields) > 1 or len([e for e in probe.spec.equations if e.interior]) > 1:
        return None
    area = -found.scale / found.capacity * (time - instant)
    exponent = found.tilt - found.decay * area - found.square / (4 * area)
    return after(time, instant, amount * sp.exp(exponent) / (4 * sp.pi * area) ** sp.Rational(found.dimension, 2))


def _continued(probe: Probe, found: _Operator, time: sp.Symbol, start: sp.Expr, strength: sp.Expr) -> sp.Expr | None:
    """The heat kernel summed over time, as in Theis's formula, once for each change of the strength's formula."""
    r, parts, before = found.r, [], sp.S.Zero
    for instant, formula in _formulas(probe, strength, time, start):
        if formula is None:
            return None
        width = sp.sqrt(-4 * found.scale / found.capacity * (time - instant))
        tail = sp.erfc(r / width, evaluate=False)
        kernels = {
            1: width * sp.exp(-(r**2) / width**2) / (2 * sp.sqrt(sp.pi)) - r * tail / 2,
            2: ExponentialIntegral(r**2 / width**2) / (4 * sp.pi),
            3: tail / (4 * sp.pi * r),
        }
        parts += [after(time, instant, (before - formula) / found.scale * kernels[found.dimension])] * (
            formula != before
        )
        before = formula
    # Far away this falls as the true solution does, which keeps the tilt in bounds.
    damping = sp.sech(sp.sqrt(found.decay) * r, evaluate=False) if sign_of(probe, found.decay) == 1 else 1
    return sp.exp(found.tilt) * damping * sp.Add(*parts)


def _formulas(
    probe: Probe, strength: sp.Expr, time: sp.Symbol, start: sp.Expr
) -> Iterator[tuple[sp.Expr, sp.Expr | None]]:
    """The start and each jump of the strength, with the formula that holds from then on."""
    jumps, bends = (places.get(time, ()) for places in jumps_and_kinks(probe, [strength], []))
    switching = sorted({*jumps, *(bends if strength.has(sp.Piecewise) else ())})
    first, last = probe.bounds[time]
    for begin, end in pairwise([first, *switching, last]):

        def held(node: sp.Basic, middle: float = (begin + end) / 2) -> sp.Expr | None:
            stepped = isinstance(node, Spline) and probe.spec.tables[node.table].curve == "steps"
            return move(node, {time: exactly(middle)}) if stepped else None

        within = {time: np.linspace(begin, end, 66)[1:-1]}
        yield start if begin == first else exactly(begin), formula_at(probe, rewrite(strength, held), within)
