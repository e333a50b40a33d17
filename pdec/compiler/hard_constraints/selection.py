"""Which conditions to build in. One that is left out only becomes a loss term, so every doubt leaves it out.

Data that disagree where two faces meet make the solution singular there. A network can round that off if both
conditions are soft; if either is hard, the other cannot be met near the corner at all.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, takewhile

import numpy as np

from pdec.compiler.hard_constraints.faces import Axis, Face, FaceCondition
from pdec.compiler.hard_constraints.probe import Probe
from pdec.compiler.hard_constraints.smoothness import is_smooth
from pdec.language.spec import Coordinate

_HAIR = 1e-10  # of the box
_STEEPEST = 1e4  # field sizes a box length; a square root climbs 1e5 within a hair


def choose(conditions: Sequence[FaceCondition], probe: Probe) -> list[Axis]:
    """The coordinates that get hard conditions. Time is first, so that the lift starts from the initial data."""
    safe = [condition for condition in conditions if _is_safe(condition, conditions, probe)]
    bounded = [c for c in probe.coordinates.values() if c.kind != "vary" and not c.periodic]
    axes = [_axis(c, safe, probe) for c in sorted(bounded, key=lambda c: c.kind != "time")]
    # Each coordinate with Robin faces costs a further derivative of the network, so only one keeps them.
    favoured = max(axes, key=lambda axis: sum(face.robin for face in axis.faces), default=None)
    axes = [axis if axis is favoured else _without_robin(axis) for axis in axes]
    return [axis for axis in axes if axis.faces]


def _axis(coordinate: Coordinate, safe: Sequence[FaceCondition], probe: Probe) -> Axis:
    faces = []
    for position, inward in ((coordinate.low, 1), (coordinate.high, -1)):
        by_order = {c.order: c for c in safe if c.axis == coordinate.symbol and probe.lies_at(c, position)}
        orders = list(takewhile(by_order.__contains__, count()))
        if not orders and 1 in by_order and coordinate.kind == "space":
            orders = [1]
        if orders:
            faces.append(Face(position, inward, tuple(by_order[order] for order in orders)))
    return Axis(coordinate.symbol, coordinate.high - coordinate.low, tuple(faces))


def _without_robin(axis: Axis) -> Axis:
    return replace(axis, faces=tuple(face for face in axis.faces if not face.robin))


def _is_safe(condition: FaceCondition, conditions: Sequence[FaceCondition], probe: Probe) -> bool:
    return (
        all(np.isfinite(probe.number(coefficient)) for coefficient in condition.coefficients)
        and is_smooth(condition, probe)
        and all(probe.same(condition, other) for other in conditions if probe.rivals(condition, other))
        and all(_agrees_at_edge(condition, other, probe) for other in conditions if other.axis != condition.axis)
    )


def _agrees_at_edge(hard: FaceCondition, other: FaceCondition, probe: Probe) -> bool:
    """Where two faces meet, each condition's left side applied to the other's data must give the same."""
    if hard.order and any(coefficient.has(hard.axis) for coefficient in other.coefficients):
        return False  # the two left sides do not commute
    edge = probe.points | {c.axis: probe.number(c.position) for c in (hard, other)}
    gain = probe.gain(hard) * probe.gain(other)
    wanted = hard.left_side(other.value)
    at_edge = probe.values(wanted, edge)
    if not probe.negligible(at_edge - probe.values(other.left_side(hard.value), edge), gain):
        return False
    if is_smooth(other, probe):
        return True
    # Rough data can agree on the edge itself and leap away from it, as a step or a square root does.
    inward = 1 if probe.lies_at(hard, probe.coordinates[hard.axis].low) else -1
    beside = edge | {hard.axis: edge[hard.axis] + inward * _HAIR * probe.length(hard.axis)}
    return probe.negligible(probe.values(wanted, beside) - at_edge, gain, _STEEPEST * _HAIR)
