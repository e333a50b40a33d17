"""Where an eigenvalue problem starts: from the mode whose eigenvalue is nearest to the guess.

Least squares damps a mode that the patches cannot follow, so that a lower one would seem the nearest. The patches are
therefore first made fine enough for every wave that the equations allow at the guess.
"""

from collections.abc import Callable

import numpy as np
import torch

from pdec.geometry.frame import Array
from pdec.runtime.estimation.patches.accuracy import moments
from pdec.runtime.estimation.patches.conditioning import stiffness
from pdec.runtime.estimation.patches.posedness import shares_of
from pdec.runtime.linalg.arnoldi import dominant
from pdec.runtime.models.constants import constant_variable
from pdec.runtime.models.patches.mesh import Mesh
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches.indicators import truncation_error
from pdec.runtime.refinement.patches.marking import LEAST_WIDTH, halved, most_degree
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.system import Linearization, System
from pdec.runtime.residuals.patches.terms import BlockRows
from pdec.runtime.solvers.newton import Solved, Steps, least_squares
from pdec.runtime.tuning import CHUNK, FAR, FEW, NEAR, NEGLIGIBLE, ROUGH, SEVERAL, USUAL_TOLERANCE

_Norms = list[tuple[BlockRows, Array]]  # the batches that zero does not meet, and which of their terms


def nearest_mode(
    system_for: Callable[[Space], System], space: Space, weights: Array
) -> Steps[tuple[Space, Array] | None]:
    """On patches that resolve it. None unless zero meets all but some conditions, which then fix the mode's size.

    A mode gives no response where it is nearer than the patches' own error. So the search is repeated, with higher
    degrees and a little to the side of the guess, until it finds nothing nearer.
    """
    form, guess = system_for(space).form, weights[space.parts[-1].start :]
    wanted, aside = _value(form, guess), 0.0
    best: tuple[float, Space, Array, _Norms, Array] | None = None
    wider: tuple[Mesh, Array] | None = None  # the patches before they were last halved for waves, and their stiffness
    while True:
        system, zero = system_for(space), np.concatenate([np.zeros(space.parts[-1].start), guess + aside])
        if not (norms := _without_norms(system, zero)):
            return None
        linearization, (low, high) = system.linearize(zero), space.mesh.bounds
        yield Solved(zero, linearization, linearization.residual, False)
        stiff = stiffness(linearization, waves=True)
        # What halving leaves as stiff as before is no wave, but a coefficient such as 1/r at an axis.
        lasting = abs(stiff - wider[1][wider[0].locate((low + high) / 2)]) < NEGLIGIBLE * stiff if wider else False
        if (coarse := (stiff > SEVERAL) & np.logical_not(lasting) & (high - low > 2 * LEAST_WIDTH)).any():
            space, wider = space.with_(halved(space.mesh, coarse)), (space.mesh, stiff)
            continue
        if (pair := _nearest_pair(linearization, zero)) is None:
            return None
        (shift, mode), here = pair, _value(form, guess + aside)
        value = here + shift * (_value(form, guess + aside + NEAR) - here) / NEAR
        if truncation_error(space, mode, system.scales) > NEAR and space.size < CHUNK / 2**space.mesh.dimension:
            space = space.with_(halved(space.mesh))
            continue
        distance, before = abs(value - wanted), abs(best[0] - wanted) if best else np.inf
        best = (value, space, mode, norms, zero) if not best or distance < before * (1 + NEAR) else best
        if distance > before * (1 - NEGLIGIBLE) or distance < USUAL_TOLERANCE * abs(wanted):
            break
        aside = -np.tanh(aside + shift) / SEVERAL
        space = space.with_(degrees=tuple(min(degree + 2, most_degree(form.dimension)) for degree in space.degrees))
    value, space, mode, norms, zero = best
    entry, zero[-len(guess) :] = form.manifest.inferred[0], guess
    if len(guess) == 1 and abs(value - wanted) < ROUGH * abs(wanted):  # further off, it may enter nonlinearly
        zero[-1] = constant_variable(entry, value, form.units[0])
    return space, zero + _size(space, norms, zero, mode) * mode


def _value(form: Form, variables: Array) -> float:
    return float(next(iter(form.constants(list(torch.from_numpy(variables))).values())))


def _without_norms(system: System, zero: Array) -> _Norms:
    """Switch off the conditions that zero does not meet, and return them. None are if an equation is among them."""
    with np.errstate(all="ignore"):
        values = [(rows, rows.evaluate(zero, system.scales).values) for rows in system.generated]
    norms = [(rows, np.array([term.any() for term in terms])) for rows, terms in values if terms.any()]
    if any(rows.kind != "condition" for rows, _ in norms):
        return []
    for rows, terms in norms:
        rows.importance = rows.importance * ~terms[:, None]
    return norms


def _size(space: Space, norms: _Norms, zero: Array, mode: Array) -> float:
    """The multiple of the mode that comes nearest to meeting the norms, with a positive mean if they allow that."""

    def missed(size: float) -> float:
        found = (rows.evaluate(zero + size * mode, None).values[terms] for rows, terms in norms)
        return float(np.nan_to_num(sum(np.vdot(values, values) for values in found), nan=np.inf))

    sign = np.sign(moments(space, mode).means[0]) or 1.0
    rough = min(np.outer(2.0 ** np.arange(-FEW / 2, FEW / 2, 2), [sign, -sign]).ravel(), key=missed)
    return float(min(rough * 2 ** np.linspace(-2, 2, int(2 * FAR)), key=missed))


def _nearest_pair(linearization: Linearization, zero: Array) -> tuple[float, Array] | None:
    """How far the constants' variables are from the nearest eigenvalue, and its mode. By shifted inverse iteration.

    Each step solves the equations, with their slope by the constants as the source.
    """
    space, scales = linearization.system.space, linearization.system.scales
    is_field = np.arange(space.size) < space.parts[-1].start

    def response(mode: Array) -> Array:
        small = NEAR / np.linalg.norm(shares_of(space, mode, scales))  # so that only the linear part counts
        rows = [linearization.rows_at(zero + small * mode + moved * ~is_field) for moved in (0, NEAR)]
        return least_squares(linearization, (rows[1] - rows[0]) / (small * NEAR))[0] * is_field

    # A smooth start would hold next to nothing of a high mode.
    if (found := dominant(response, response(np.random.default_rng(0).normal(size=space.size) * is_field))) is None:
        return None
    return (1 / found[0]).real, found[1] / np.linalg.norm(shares_of(space, found[1], scales))
