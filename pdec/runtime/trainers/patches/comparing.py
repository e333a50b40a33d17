"""More from the solutions of a check: each member's error, that of a slow convergence, and that of any expression."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.differences import between
from pdec.runtime.estimation.family import family_axes
from pdec.runtime.estimation.patches.accuracy import Moments, leaf_squares, remainder
from pdec.runtime.estimation.patches.check import Check
from pdec.runtime.estimation.patches.posedness import shares_of
from pdec.runtime.models.approximation import Comparison
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches.marking import LEAST_WIDTH
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.trainers.patches.pieces import Piece, in_double_precision
from pdec.runtime.trainers.patches.state import Run
from pdec.runtime.tuning import FAR, NEAR, RIDGE, SEVERAL


def for_each_member(form: Form, check: Check, richer: Sequence[Piece], coarser: Sequence[Piece]) -> Check:
    """The check with the errors of the family's worst member."""
    if not (family_axes(form.manifest) and math.isfinite(check.error)):
        return check
    worst = between(form.task, *(in_double_precision(form, pieces, 0) for pieces in (coarser, richer))).worst
    error, measured = (worst * factor + check.slack for factor in check.factors)
    return replace(check, error=max(check.error, error), measured=max(check.measured, measured))


def with_earlier(form: Form, check: Check, run: Run, moved: Moments, owners: Array, margin: float = 1.0) -> Check:
    """The check with what the best one so far has shown. `moved` is the difference between their richer solutions."""
    if not (run.verified and math.isfinite(run.error) and _only_diffuses(form)):
        return check
    if np.allclose(check.squares, run.verified.squares, NEAR, 0):  # a resumed run makes its last check again
        return replace(check, earlier=run.verified.earlier)
    difference, distance = (float((own.sizes(owners) / run.scales).max()) for own in (run.verified.difference, moved))
    return replace(check, earlier=(difference * run.verified.factors[0], margin * distance))


def _only_diffuses(form: Form) -> bool:
    """Diffusion makes an error fall faster than its residual. One that a flow or a wave carries along does not."""
    equations, space = form.of_kind("equation"), form.frame.space
    orders = np.array([orders for own in equations for site in own.sites for _, orders in site.needs])
    waves = any(any(own.complex) for own in equations) or form.clock is not None and orders[:, form.clock].max() > 1
    even = not (orders[:, space].sum(axis=1) % 2).any() and orders[:, space].any()
    return bool(even and not waves and not family_axes(form.manifest))


def creep_error(solved: Solved, check: Check, run: Run, tolerance: float) -> float:
    """Where the residual falls slowly, as in a long tail, the error may fall more slowly still.

    Then the solution's moves from one check to the next are summed as a geometric series, which takes two checks.
    """
    system, (coarse, rich) = solved.linearization.system, check.squares[:, 0]
    space = system.space
    tails = _tails(solved)
    if remainder(coarse, rich) < 1 and not tails:
        return 0.0
    if (leak := FAR**2 * float(check.defects.max())) > tolerance:  # a line that stays missed bounds no error
        return leak
    # An integral may resonate with a wave that the patches cannot follow yet, so a few more rounds look for it.
    least = tolerance * (solved.linearization.far and rich > RIDGE and len(run.errors) < SEVERAL)
    difference = (check.difference.sizes(space.owners) / run.scales).max()
    if difference < NEAR * tolerance or not (run.verified and run.best):
        return float(max(FAR**2 * difference, least))
    before = run.best[0].space(system.form)
    earlier = space.take(before, run.best[0].weights)
    ratio = min((rich / run.verified.squares[1, 0]) ** 0.5, 1 - 1 / FAR)
    if before.parts[0].tiling.width.min() <= 2 * LEAST_WIDTH:  # the moves have stopped, but what was left remains
        least = max(least, run.verified.slack)
    elif any(_last_width(space, end) >= _last_width(before, end) for end in tails):  # it has had no chance to move
        least = max(least, FAR**2 * difference)
    return float(max(2 * shares_of(space, solved.weights - earlier, run.scales).max() * ratio / (1 - ratio), least))


def _tails(solved: Solved) -> list[int]:
    """The infinite ends that hold much of the residual, where a quick fall of the rest may hide its slow one."""
    system, squares = solved.linearization.system, leaf_squares(solved)
    ends = zip(system.form.manifest.coordinates[0].unbounded, system.space.mesh.bounds, (0, 1), strict=True)
    return [
        end for infinite, sides, end in ends if infinite and FAR * squares[sides[:, 0] == end].sum() > squares.sum()
    ]


def _last_width(space: Space, end: int) -> float:
    return float(abs(space.mesh.bounds[1 - end] - end).min())


def comparison_of(form: Form, run: Run) -> Comparison | None:
    """The best solution and the one that it was compared with."""
    if not (run.verified and run.other and math.isfinite(run.error)):
        return None
    base, other = (in_double_precision(form, pieces, run.verified.level) for pieces in (run.best, run.other))
    is_richer = sum(len(piece.weights) for piece in run.best) > sum(len(piece.weights) for piece in run.other)
    return Comparison(base, other, run.verified.factors[not is_richer])
