"""The factors that make the network's part of the ansatz meet the conditions with zero for their data."""

from collections.abc import Sequence

import sympy as sp

from pdec.compiler.hard_constraints.faces import Axis, Face
from pdec.compiler.hard_constraints.probe import Probe


def masks(axes: Sequence[Axis], probe: Probe) -> dict[tuple[sp.Symbol, ...], sp.Expr]:
    """What multiplies net and, if one of the axes has Robin faces, its derivative along that axis."""
    robin = next((axis for axis in axes if any(face.robin for face in axis.faces)), None)
    shared = [factor for axis in axes if axis is not robin for factor in _vanishing(axis)]
    if robin is None:
        return {(): sp.Mul(*shared)}
    of_net, of_slope = _robin_masks(robin, probe)
    return {(): sp.Mul(*shared, of_net), (robin.symbol,): sp.Mul(*shared, of_slope)}


def _vanishing(axis: Axis) -> list[sp.Expr]:
    """The factors of a polynomial that peaks at 1 and vanishes on each face, Robin ones aside, once a condition."""
    zeros = [(face, len(face.conditions)) for face in axis.faces if not face.robin]
    degree = sum(order for _, order in zeros)
    if len(zeros) == 2 and zeros[0][1] == zeros[1][1] and zeros[0][0].position == -zeros[1][0].position:
        return [(1 - (2 * axis.symbol / axis.length) ** 2) ** (degree // 2)]
    # At the peak, each face is order/degree of the length away.
    return [part**order for face, order in zeros for part in (axis.depth(face), degree / (order * axis.length))]


def _robin_masks(axis: Axis, probe: Probe) -> tuple[sp.Expr, sp.Expr]:
    """The factors of net and net' in v - sum(phi*(v' + h*v)), where v is net times the other face's mask.

    This meets u' + h*u = 0 on each Robin face, since that face's phi has value 0 and slope 1 there. Nothing is lost:
    for a smooth u that meets the conditions, the expression is an ODE for v that has a smooth solution, as the sum
    of the phis falls through its only other zero.
    """
    ramps = [(_ramp(axis, face), face.conditions[0].coefficients[0]) for face in axis.faces if face.robin]
    phi = sp.Add(*(ramp for ramp, _ in ramps))
    factor = 1 - sp.Add(*(h * ramp for ramp, h in ramps))
    biot = sum(abs(probe.number(h * axis.length)) for _, h in ramps)
    size = max(1, round(biot / _flatness(axis)))
    mask = sp.Mul(*_vanishing(axis))
    return (factor * mask - phi * mask.diff(axis.symbol)) / size, -phi * mask / size


def _ramp(axis: Axis, face: Face) -> sp.Expr:
    """Value 0 and slope 1 on this face; on the opposite one, too small to disturb its conditions."""
    fades = [(other, 2 if other.robin else 1) for other in axis.faces if other is not face]
    return sp.Mul(
        axis.symbol - face.position, *(part**n for other, n in fades for part in (axis.depth(other), 1 / axis.length))
    )


def _flatness(axis: Axis) -> int:
    """Roughly the length over the height of a ramp."""
    return 1 if len(axis.faces) == 1 else 6
