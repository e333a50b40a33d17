"""The error of a solution, from its difference to a richer one: of higher degree, on other points, with finer rules.

The richer solution is the one that is kept, so the estimate errs on the high side wherever convergence is fast. Where
the residual hardly falls, as at a singular corner, the difference is only the first term of a series, which is summed.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import torch

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.basis import gauss, polynomials
from pdec.runtime.models.patches.space import Space
from pdec.runtime.models.singular import singular_parts
from pdec.runtime.records import record
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.system import System
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.tuning import FAR, SEVERAL, USUAL_TOLERANCE

_LEAST_REMAINDER = 0.25  # the richer solution is never taken to be more than five times as good


@record("patch moments")
@dataclass(frozen=True)
class Moments:
    """Each component's mean and variance over a share of the time."""

    share: float = 0.0
    means: Array = field(default_factory=lambda: np.zeros(1))
    variances: Array = field(default_factory=lambda: np.zeros(1))

    def __add__(self, other: "Moments") -> "Moments":
        part = other.share / (self.share + other.share)
        gap = other.means - self.means
        variances = (1 - part) * self.variances + part * other.variances + part * (1 - part) * gap**2
        return Moments(self.share + other.share, self.means + part * gap, variances)

    def spreads(self, owners: Array) -> Array:
        """Each field's variation about its mean."""
        return np.sqrt(np.bincount(owners, self.variances))

    def sizes(self, owners: Array) -> Array:
        """Each field's root mean square."""
        return np.sqrt(np.bincount(owners, self.variances + self.means**2))


def moments(space: Space, weights: Array, share: float = 1.0) -> Moments:
    means, variances = [], []
    for part in space.parts:
        spectrum = part.spectrum(weights)
        means.append(part.volumes @ spectrum[:, :, 0, 0])
        spectrum[:, :, 0, 0] -= means[-1]
        variances.append(part.volumes @ (spectrum**2).sum(axis=(-2, -1)))
    return Moments(share, np.concatenate(means), np.concatenate(variances))


def field_moments(system: System, weights: Array, share: float = 1.0) -> Moments:
    """Of the whole fields: with their singular parts, which the weights leave out."""
    form, space = system.form, system.space
    if not form.manifest.layout.singular:
        return moments(space, weights, share)
    constants, whole = form.constants(list(torch.from_numpy(weights[len(weights) - len(form.units) :]))), weights.copy()
    for part in space.parts[: len(space.parts) - bool(form.units)]:
        (fields, imaginary), (nodes, shares) = np.array(part.tiling.tiler.group.components).T, gauss(part.times)

        def singular(unit: Array, fields: Array = fields, imaginary: Array = imaginary, nodes: Array = nodes) -> Array:
            points = np.repeat(form.frame.to_world(unit)[:, None], len(nodes), axis=1)
            if system.window:
                points[..., form.clock] = system.window[0] + (system.window[1] - system.window[0]) * (nodes + 1) / 2
            found = singular_parts(form.problem, torch.from_numpy(points), constants).numpy()[..., fields]
            return np.nan_to_num(np.where(imaginary, found.imag, found.real), posinf=0, neginf=0).mT

        part.of(whole)[...] += (polynomials(nodes, part.times - 1).T * shares) @ part.fit(singular)
    return moments(space, whole, share)


def yardsticks(form: Form, spreads: Array, sizes: Array, errors: Array | float) -> Array:
    """What each field's error is measured against: its variation or, if it is constant, its expected size."""
    priors, factors = form.prior_scales, [index for index, own in enumerate(form.manifest.fields) if own.factor]
    spreads = spreads.copy()
    spreads[factors] = np.maximum(spreads, sizes / SEVERAL)[factors]  # the field varies even if its factor does not
    # A field is constant if its variation is negligible, and no more than its error accounts for.
    negligible = spreads < min(USUAL_TOLERANCE / FAR, form.task.settings.tolerance or 1) * priors
    constant = negligible & (spreads <= 2 * 2 * errors + form.frame.hair * sizes)
    return np.where(constant | (spreads == 0), priors, spreads)


def remainder(coarse: float, rich: float) -> float:
    """The richer solution's error over the difference, given the two squared residuals.

    Errors fall at least as fast as residuals, but the part that falls fastest may hide another; hence the root.
    """
    # Even at the corner of a checkerboard, each error is a tenth below the last.
    ratio = min(math.sqrt(rich / coarse), 1 - 1 / FAR) if coarse > 0 else 0.0
    return max(ratio / (1 - ratio), math.sqrt(ratio), _LEAST_REMAINDER)


def lowered(left: float, difference: float, earlier: float, fall: float) -> float:
    """The remainder `left`, given an `earlier` estimate and the most that the error can have fallen since.

    If the estimate has fallen by more, it is too high.
    """
    excess = (earlier - left * difference) / fall if fall > 0 else 1.0
    return max(left / min(max(excess, 1), 2), _LEAST_REMAINDER)


def leaf_squares(solved: Solved) -> Array:
    """The squared rows of the equations, conditions and joints in each leaf of the mesh."""
    system = solved.linearization.system
    squares = np.zeros(len(system.space.mesh))
    for rows, leaves, own in zip(system.batches, system.leaves, system.split(solved.residual), strict=True):
        for leaf in leaves if rows.kind != "data" else ():
            squares += np.bincount(leaf, np.vecdot(own, own).sum(axis=0), len(squares)) / len(leaves)
    return squares


def squared_residual(solved: Solved) -> Array:
    """Summed over the leaves, in which a singular point stands out, and averaged over the volume."""
    squares, (low, high) = leaf_squares(solved), solved.linearization.system.space.mesh.bounds
    return np.array([squares.sum(), squares @ (high - low).prod(axis=1)])
