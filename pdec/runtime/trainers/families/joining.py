"""Some members on shared patches, joined into one solution of the whole family."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdec.geometry.frame import Array
from pdec.runtime.models.approximation import Comparison
from pdec.runtime.models.patches.family import FamilyApproximation, Polynomials
from pdec.runtime.models.patches.space import Space
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.trainers.families.fitting import Terms
from pdec.runtime.trainers.families.measures import family_scales, importance, spectrum
from pdec.runtime.trainers.families.member import Member
from pdec.runtime.trainers.families.state import Run
from pdec.runtime.trainers.patches.base import Solver
from pdec.runtime.trainers.patches.pieces import Piece, in_double_precision
from pdec.runtime.tuning import NEAR, NEGLIGIBLE


class _Modes(NamedTuple):
    """The weights (modes, weights), and the `factors` (polynomials, modes) that give each one's share in a member."""

    weights: Array
    factors: Array


def one_for_all(form: Form, piece: Piece) -> FamilyApproximation:
    """Before any fit, one member stands for all."""
    count, modes = len(form.problem.varied), _Modes(piece.weights[None], np.ones((1, 1)))
    return _joined(form, piece.space(form), modes, np.eye(count), [(0,) * count], 0)


def joined(solver: Solver, run: Run, compared: bool) -> FamilyApproximation:
    """The best fit, in double precision.

    It is `compared` with a fit that also has the tests, and their higher degrees: where the two differ is where the
    tests found errors.
    """
    form, (space, rich), terms, least = solver.form, run.spaces(solver), run.terms, NEAR * solver.tolerance
    scales, shares, solved = family_scales(form, rich, run.tests), run.shares[: run.fitted], run.solved[: run.fitted]

    def modes(space: Space, terms: Terms, at: list[Array], members: list[Array], sizes: list[Array]) -> _Modes:
        """The members are so alike that a few singular vectors hold all of them."""
        own = importance(shared, sizes, scales)[:, None]
        spectra = np.array([spectrum(space, weights, scales) for weights in members])
        vectors, strengths, _ = np.linalg.svd(spectra * own, full_matrices=False)
        vectors = vectors[:, : max(np.count_nonzero(strengths > least), 1)]
        return _Modes((vectors * own).T @ members, terms.coefficients(np.array(at), own[:, 0], vectors))

    def whole(space: Space, found: _Modes, terms: Terms) -> FamilyApproximation:
        return _joined(form, space, found, terms.directions, terms.indices, run.level)

    shared = space
    solution = whole(space, fit := modes(space, terms, shares, solved, solved), terms)
    if compared:
        least = NEGLIGIBLE * run.error
        shares, solved, lower = run.shares, run.solved, terms.lowered_within(len(run.tested) // 2)
        higher = terms.higher if len(terms.higher.indices) < len(shares + run.tested) else terms
        plain = [fit.weights.T @ own for own in terms.table(np.array(shares + run.tested)) @ fit.factors]
        missed = modes(space, higher, shares + run.tested, list(np.subtract(solved + run.plain, plain)), plain)
        gaps = [test - rich.take(space, own) for test, own in zip(run.tests, run.plain, strict=True)]
        coarse = modes(rich, lower, run.tested, gaps, run.plain)
        weights = [*(rich.take(space, own) for own in (*fit.weights, *missed.weights)), *coarse.weights]
        factors = [higher.padded(terms, fit.factors), missed.factors, higher.padded(lower, coarse.factors)]
        other = whole(rich, _Modes(np.array(weights), np.hstack(factors)), higher)
        solution.comparison = Comparison(whole(space, fit, terms), other, 2.0)
    return solution


def _joined(
    form: Form, space: Space, modes: _Modes, directions: Array, indices: list, level: int
) -> FamilyApproximation:
    member: Member = form.problem
    one, groups = in_double_precision(form, [Piece(space.mesh, space.degrees, modes.weights[0])], level), []
    for part, group in zip(space.parts, (own.stored() for own in one.parts), strict=True):
        weights = np.stack([*map(part.of, modes.weights)], axis=1).reshape(len(part.tiling), -1, part.basis.size)
        low, width, own = (_spread(member, *pair) for pair in ((group.low, 0), (group.width, 1), (group.indices, 0)))
        axis = torch.tensor(member.kept)[group.axis]
        groups.append(replace(group, axis=axis, low=low, width=width, indices=own, weights=torch.from_numpy(weights)))
    polynomials = Polynomials(*map(torch.tensor, (directions, indices, modes.factors)))
    return FamilyApproximation(member.family, groups, polynomials, level)


def _spread(member: Member, columns: Tensor, fill: int) -> Tensor:
    """With a column for each `vary` coordinate, along which a patch spans the whole range and is constant."""
    whole = columns.new_full((len(columns), len(member.kept) + len(member.varied)), fill)
    whole[:, member.kept] = columns
    return whole
