"""The length of a slab of time, and the mesh that follows a solution from one slab to the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.basis import differentiation, gauss, polynomials
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches.indicators import Indicators, truncation
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, SEVERAL

MOST_CHANGE = 8.0  # of a slab's length from one try to the next
_EARLY = 0.2  # the share of the time after a start or a jump in which diffusion is allowed larger errors


class Errors(NamedTuple):
    time: float
    space: float


class Decision(NamedTuple):
    """`factor` is for the length of the next try or the next slab."""

    accepted: bool
    factor: float
    refine: bool


@dataclass(frozen=True)
class Control:
    """How often this slab was `shortened`, and the share of its allowance that the last one's error in `space` took.

    `waste` is the work, in slabs, that a longer slab and a coarser mesh would have saved since they last changed.
    """

    shortened: int = 0
    space: float = 1.0
    waste: float = 0.0
    slabs: int = 0  # that have been accepted
    time: float = math.inf  # the error of the last try that was too long


def allowance(target: float, length: float, since: float, elapsed: float, fading: bool) -> Errors:
    """The errors allowed in a slab. Times are shares of the whole: `since` the last jump, and `elapsed` in all.

    A start that contradicts the boundary cannot be followed to the tolerance, and need not be: the error of a short
    slab counts little in the mean over time. Errors that are not `fading` add up, so each slab gets its share of them.
    """
    early = math.sqrt(max((_EARLY if fading else NEGLIGIBLE * _EARLY) / since, 1))
    allowed = min(target * early, max(math.sqrt(target), target))
    if fading:
        return Errors(allowed * min(max(math.sqrt(MOST_CHANGE * length / elapsed), _EARLY), 1), allowed)
    return Errors(allowed * min(max(2 * length, NEGLIGIBLE * _EARLY), 1), allowed / 2)


def with_growth(errors: Errors, allowed: Errors, growth: float, degree: int) -> Errors:
    """A slab is also too long if a disturbance can grow in it by more than its degree can follow."""
    return Errors(max(errors.time, allowed.time * (2 * growth / degree) ** (degree + 1)), errors.space)


def with_resonance(errors: Errors, residual: float, angle: float, degree: int) -> Errors:
    """A residual can drive an oscillation that the slab cannot follow, and then adds up over each radian of it."""
    return Errors(max(errors.time, residual * (angle - degree)), errors.space)


def with_forcing(errors: Errors, allowed: Errors, forced: float, share: float) -> Errors:
    """What a fast source adds to a lasting wave does not fade, so a slab may miss only its `share` of the allowance."""
    return Errors(max(errors.time, allowed.time * forced / max(share, NEAR) / allowed.space), errors.space)


def with_settling(allowed: Errors, errors: Errors, control: Control) -> Errors:
    """Under a constraint, or on a fixed mesh, a slab's start settles by an amount that no shorter slab lessens."""
    stuck = control.time / 2 < errors.time < FAR * allowed.time
    return Errors(max(allowed.time, errors.space, FAR * errors.time * stuck), allowed.space)


def with_swing(allowed: Errors, target: float, swing: float, degree: int) -> Errors:
    """At Radau's nodes, an oscillation that a slab cannot follow is damped at once, and is then missed for good.

    So it must not pass for the transient of a start, which is allowed more than the target because it fades.
    """
    return Errors(target / FAR, allowed.space) if swing > degree and allowed.time > target else allowed


def with_algebraic(errors: Errors, space: Space, weights: Array, scales: Array, orders: Array) -> Errors:
    """At Radau's nodes, a field of order 0 in time has one degree less, so its last coefficient shows no error."""
    part, owners = space.parts[0], space.owners
    squares = np.tensordot(part.volumes, (part.spectrum(weights) ** 2).sum(axis=-1), 1)[:, :-1]
    before, last = np.sqrt(squares[orders[owners] == 0, -2:]).T / scales[owners][orders[owners] == 0]
    carried_on = last**2 / np.maximum(np.maximum(before, last), np.finfo(float).tiny) / 2
    return Errors(carried_on.max(initial=errors.time), errors.space)


def decide(control: Control, errors: Errors, allowed: Errors, degree: int, refinable: bool) -> tuple[Decision, Control]:
    """What follows from a try at a slab. Too large an error of one kind inflates the other, so the worse goes first."""
    time, space = errors.time / allowed.time, errors.space / allowed.space * refinable
    factor = (2 * time) ** (-1 / (degree + 1)) if time > 0 else MOST_CHANGE  # which would leave half of the allowance
    if time <= 1 and space <= 1:
        # The mesh is refined ahead of need only if the error is on its way to the limit.
        refine = space > 0.5 and space**2 > control.space
        return Decision(
            True,
            1.0
            if 1 < factor < 1 + _EARLY
            else min(factor, 1 + _EARLY if control.shortened and control.slabs else MOST_CHANGE),
            refine,
        ), Control(0, space, control.waste, control.slabs + 1)
    shorten = time > 1 and (space <= 1 or errors.time > errors.space * _EARLY)
    # An error that a shorter slab has not removed is that of a singular start, and falls only slowly with the length.
    factor = max(min(factor, math.sqrt(0.5)) ** (1 + control.shortened), 1 / MOST_CHANGE) if shorten else 1.0
    refine = not shorten or space > 1 and errors.space > errors.time
    before = errors.time if shorten else math.inf
    return Decision(False, factor, refine), replace(control, shortened=control.shortened + shorten, time=before)


def extension(before: int, after: int, ratio: float) -> Array:
    """Takes a slab's time features to those of the next, `ratio` times as long, along the tangent at its end."""
    end, mapping = polynomials(np.ones(1), before - 1)[0], np.zeros((before, after))
    rise = end @ differentiation(before - 1, 1) * ratio
    mapping[:, 0], mapping[:, 1] = end + rise, rise / polynomials(np.ones(1), 1)[0, 1]
    return mapping


def restriction(count: int, first: float, last: float) -> Array:
    """Takes a slab's time features to those of the part between these shares of it."""
    nodes, weights = gauss(count)
    places = (nodes + 1) * (last - first) + 2 * first - 1
    return polynomials(places, count - 1).T * weights @ polynomials(nodes, count - 1)


def joinable(
    space: Space, weights: Array, found: Indicators, scales: Array, allowed: float, axes: Sequence[int]
) -> frozenset[int]:
    """The leaves that can be joined to their sibling, since the parent would hold the solution well enough."""
    errors = np.linalg.norm(found.errors[:, axes], axis=1)
    # Each leaf may add an equal share to the squared error.
    limits = allowed / 2 / np.sqrt(np.maximum(found.volumes * len(errors), np.finfo(float).eps))
    firsts = [
        leaf
        for leaf, _ in space.mesh.siblings()
        if (errors[leaf : leaf + 2] < limits[leaf : leaf + 2] / MOST_CHANGE).all()
    ]
    if len(firsts) * 2 * MOST_CHANGE < len(errors):
        return frozenset()
    trial = space.with_(space.mesh.merged(set(firsts)))
    moved, after = trial.take(space, weights), np.zeros(len(trial.mesh))
    for part in (part for part in trial.parts if part.tiling.mesh is trial.mesh):
        np.maximum.at(
            after, part.tiling.leaf, np.linalg.norm(truncation(trial, part, moved, scales)[0][:, axes], axis=1)
        )
    return frozenset(
        leaf for rank, leaf in enumerate(firsts) if after[leaf - rank] < limits[leaf : leaf + 2].min() / SEVERAL
    )


def lowered(space: Space, weights: Array, scales: Array, allowed: float, least: Sequence[int]) -> tuple[int, ...]:
    """Lower degrees, but no lower than these, if the solution would lose next to nothing by them."""
    degrees = tuple(max(degree - 2, own) for degree, own in zip(space.degrees, least, strict=True))
    if degrees == space.degrees:
        return degrees
    lower = space.with_(degrees=degrees)
    lost = weights - space.take(lower, lower.take(space, weights))
    return degrees if space.size_of(lost, scales) < allowed / MOST_CHANGE**2 else space.degrees
