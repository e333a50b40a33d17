"""Whether a condition's data are smooth enough to stand in an ansatz, where the equation will differentiate them."""

from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp

from pdec.compiler.hard_constraints.faces import FaceCondition
from pdec.compiler.hard_constraints.probe import Probe

_GRID_POINTS = 20_000
_SEAM = np.array([[-0.01], [0.0], [0.004]])  # where to compare the two ends of a period, as fractions of it

_ENTIRE = (sp.Add, sp.Mul, sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.erf, sp.erfc)
_SMOOTH_ON_REALS = (sp.tanh, sp.sech, sp.atan, sp.asinh)

# For a function's argument, an expression that vanishes where the function is singular.
_SINGULARITIES: dict[type, Callable[[sp.Expr], sp.Expr]] = {
    sp.log: lambda x: x,
    sp.coth: lambda x: x,
    sp.tan: sp.cos,
    sp.cot: sp.sin,
    **dict.fromkeys((sp.asin, sp.acos, sp.acosh, sp.atanh), lambda x: 1 - x**2),
}


def is_smooth(condition: FaceCondition, probe: Probe) -> bool:
    """Whether the data have every derivative on the closed face, and across the seams of periodic coordinates."""
    data = condition.value
    periodic = [axis for axis, coordinate in probe.coordinates.items() if coordinate.periodic and data.has(axis)]
    return (
        bool(np.isfinite(probe.values(data)).all())
        and all(_avoids_zero(hazard, probe) for hazard in _hazards(data, probe))
        and all(_wraps(condition, axis, probe) for axis in periodic)
    )


def _hazards(data: sp.Expr, probe: Probe) -> Iterator[sp.Expr]:
    """Expressions that vanish wherever the data may not be smooth."""
    for node in data.atoms(sp.Pow, sp.core.function.Application):
        if not node.has(*probe.coordinates) or isinstance(node, _ENTIRE + _SMOOTH_ON_REALS):
            continue
        if node.is_Pow:
            exponent = probe.number(node.exp)
            if not (exponent >= 0 and exponent.is_integer()):
                yield node.base
        elif type(node) in _SINGULARITIES:
            yield _SINGULARITIES[type(node)](node.args[0])
        else:  # abs, max, a conditional, a table
            yield sp.S.Zero


def _avoids_zero(expression: sp.Expr, probe: Probe) -> bool:
    """On a grid, each value is further from zero than from its neighbours, so no zero hides between them either."""
    axes = [axis for axis in probe.coordinates if expression.has(axis)]
    fractions = np.linspace(0, 1, max(3, round(_GRID_POINTS ** (1 / max(1, len(axes))))))
    grid = np.meshgrid(*(probe.along(axis, fractions) for axis in axes), indexing="ij", sparse=True)
    values = probe.values(expression, dict(zip(axes, grid, strict=True)))
    if not np.all(np.isfinite(values) & (values != 0)):
        return False
    lines = (np.moveaxis(values, k, 0) for k in range(values.ndim))
    return all(np.all(abs(line[1:] - line[:-1]) < np.minimum(abs(line[1:]), abs(line[:-1]))) for line in lines)


def _wraps(condition: FaceCondition, axis: sp.Symbol, probe: Probe) -> bool:
    """Analytic data that repeat on both sides of the seam match there with all their derivatives."""
    low, high = (probe.values(condition.value, probe.points | {axis: probe.along(axis, _SEAM + n)}) for n in (0, 1))
    return probe.negligible(high - low, probe.gain(condition))
