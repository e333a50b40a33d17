"""What tells an ill-conditioned problem from an open one, and the errors that only ill-conditioning causes."""

from dataclasses import replace
from itertools import product

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.patches.accuracy import leaf_squares
from pdec.runtime.estimation.patches.posedness import HUGE, SOFT, settled, shares_of, smooth_function, softest_mode
from pdec.runtime.linalg.orthogonal import OrthogonalFactor
from pdec.runtime.residuals.patches.rows import LinearRows
from pdec.runtime.residuals.patches.system import Linearization, System
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, ROUGH, SEVERAL

_EPSILON = np.finfo(float).eps
_STATED = ("equation", "condition", "interface")


def tamed_mode(system: System, weights: Array) -> tuple[Array, float]:
    """The softest mode and its gain if, in each line, every derivative counted alike on the scale of the box.

    That takes away thin boxes, contrasts and barriers. It keeps which derivatives each line reads, and so any want of
    a condition.
    """
    batches = []
    for rows in system.batches:
        found = rows.evaluate(weights, system.scales)
        linear = LinearRows(rows, found, system.scales)
        if rows.kind in _STATED and found.terms:
            largest = abs(found.slopes).max(axis=(-2, -1), keepdims=True) * _box_sizes(linear, system.scales)
            slopes = np.divide(found.slopes, largest, out=0 * found.slopes, where=largest > 0)
            linear = LinearRows(rows, replace(found, slopes=slopes), system.scales)
        linear.weigh_by(linear.importance * (rows.kind != "gradient"))
        batches.append(linear)
    return softest_mode(Linearization(system, batches))


def stiff_axes(linearization: Linearization) -> Array:
    """(leaves, D): along which axes an equation's own solutions change several times faster than a patch can follow."""
    return stiffness(linearization) > SEVERAL


def stiffness(linearization: Linearization, waves: bool = False) -> Array:
    """(leaves, D): the most that an equation's lower derivatives along an axis outweigh its highest, in a patch.

    With `waves`, those that only grow or decay, as under a barrier, do not count.
    """
    system = linearization.system
    stiff = np.zeros((len(system.space.mesh), system.form.dimension))
    for linear, leaves in zip(linearization.batches, system.leaves, strict=True):
        found, terms = linear.found, np.array(linear.found.terms, int)
        orders, owners = linear.rows.orders[[*found.reads]], linear.rows.owners[[*found.reads]]
        for term, axis in product(np.unique(terms) if linear.rows.kind == "equation" else (), range(stiff.shape[1])):
            along = orders[:, axis]
            own = (terms == term) & (along == orders.sum(axis=1))
            if not (own * along).any():
                continue
            top, lower = np.argmax(own * along), own & (along < along[own].max())
            squares, gaps = linear.responses, along[top] - along
            if waves:
                signs = (1j**gaps).real[:, None, None, None] * found.slopes * found.slopes[top]
                squares = squares * (
                    (signs < 0).any(axis=(-2, -1)) | ((gaps % 2 > 0) | (owners != owners[top]))[:, None]
                )
            highest = (own & ~lower) @ linear.responses
            np.fmax.at(stiff[:, axis], leaves[0], np.sqrt(lower @ squares / np.where(highest > 0, highest, np.inf)))
    return stiff


def load(linearization: Linearization) -> Array:
    """The rows of a smooth disturbance of every equation and condition. Without their moments, their size is 1."""
    system, rng = linearization.system, np.random.default_rng(0)
    rows, square = np.zeros(system.ends[-1]), 0.0
    waves = rng.uniform(1, 2, system.form.dimension)
    for linear, out in zip(linearization.batches, system.split(rows), strict=True):
        if linear.rows.kind in ("equation", "condition") and linear.found.terms:
            smooth = np.cos(linear.rows.cells.points @ waves / len(waves))[:, None] + 2
            smooth *= 1 + (linear.rows.kind == "condition")  # or the load itself may be the response, with no wave
            linear.weighed(_responses(linear, _box_sizes(linear, system.scales)) * smooth, out)
            square += (out[..., : linear.roots[0].size] ** 2).sum()
    return rows / (square or 1) ** 0.5


def rounding_error(solved: Solved, gain: float, enough: float) -> float:
    """How far the solution moves when it is solved for again from nearby, and at least what rounding the spec does."""
    linearization, system = solved.linearization, solved.linearization.system
    space, scales = system.space, system.scales
    nudge, moves = NEAR**2 * enough * smooth_function(space, scales), [_least_rounding(gain)]
    for start in (solved.weights + nudge, solved.weights - nudge):
        again = settled(Solved(start, linearization, linearization.rows_at(start), True), enough)
        moves.append(2 * shares_of(space, again.weights - solved.weights, scales).max())
    return float(max(moves))


def residual_along(solved: Solved, mode: Array) -> float:
    """The size of the rows where a mode has its own, leaf by leaf. Only those can move the solution along it."""
    own = leaf_squares(replace(solved, residual=solved.linearization.times(mode)))
    return float(np.sqrt(own / (own.sum() or 1)) @ np.sqrt(leaf_squares(solved)))


def drift_error(gains: tuple[float, float], residual: float) -> float:
    """What the softest mode can carry unseen, given its gain in two spaces and the richer one's rows along it.

    The square of the gain changes by the share of the mode's own rows that is truncation error. Two solutions that both
    hold the mode back by that share can agree, and both be wrong.
    """
    low, high = sorted(gains)
    if gains[1] > SEVERAL * max(low, FAR):  # nothing bounds a gain that is still growing
        return 1.0
    share = 1 - (low / high) ** 2
    return share * high * residual if high > SOFT or high > FAR and share > 1 / SEVERAL else 0.0


def is_lost(linearization: Linearization, mode: Array, gain: float) -> bool:
    """Whether a mode's rows are too near to rounding for the factorization to tell them from zero."""
    factor = linearization.factor
    return gain * factor.rounding(mode) > ROUGH if isinstance(factor, OrthogonalFactor) else gain > HUGE


def is_limited_by_rounding(error: float, rounding: float, gain: float, tolerance: float) -> bool:
    """Whether no refinement can meet the tolerance, and none would lessen the error much."""
    return _least_rounding(gain) > tolerance > 0 and error < FAR * rounding


def _least_rounding(gain: float) -> float:
    """From rounding the spec's own numbers."""
    return FAR * _EPSILON * gain


def resonates(linearization: Linearization, mode: Array) -> bool:
    """Whether the terms of an equation are alive and cancel nearly everywhere in the mode.

    In a mode that a barrier or a contrast has made soft, they all but vanish on a part of the domain.
    """
    alive, whole = dict[str, float](), dict[str, float]()
    for linear in (linear for linear in linearization.batches if linear.rows.kind == "equation"):
        found, rows = linear.found, linear.rows
        sizes = np.zeros(found.values.shape)
        np.add.at(sizes, [*found.terms], abs(found.slopes * rows.read(mode)[[*found.reads]]))
        shares = linear.roots**2 * rows.cells.measure[:, None, None]
        for term, own in zip(rows.terms, sizes * linear.scale[..., None, None], strict=True):
            alive[term.name] = alive.get(term.name, 0.0) + shares[own > NEAR**2].sum()
            whole[term.name] = whole.get(term.name, 0.0) + shares.sum()
    return any(alive[name] > (1 - NEGLIGIBLE) * whole[name] for name in alive)


def _box_sizes(linear: LinearRows, scales: Array) -> Array:
    """(entries, 1, 1, 1): what each entry reads of a field that varies by its scale across the box."""
    rows = linear.rows
    sizes = np.prod((rows.frame.high - rows.frame.low) ** -rows.orders.astype(float), axis=1) * scales[rows.owners]
    return sizes[[*linear.found.reads], None, None, None]


def _responses(linear: LinearRows, sizes: Array) -> Array:
    """(terms, B, times, M): each term's response to reads of these sizes."""
    squares = np.zeros(linear.found.values.shape)
    np.add.at(squares, [*linear.found.terms], (linear.found.slopes * sizes) ** 2)
    return np.sqrt(squares)
