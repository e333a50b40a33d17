"""A polynomial of the `vary` coordinates through the weights of some members, by least squares.

A solution depends on its parameters through a few dimensionless groups, which are linear in their logarithms. So the
polynomial is written along the directions in which the solution changes most (its active subspace), and its degree
rises only along those that need it.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import torch

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.family import polynomial_table
from pdec.runtime.refinement.patches.marking import bulk
from pdec.runtime.tuning import FAR, PROBE, RIDGE, SEVERAL

Index = tuple[int, ...]  # a degree along each direction


def directions_of(slopes: Array) -> Array:
    """From derivatives (coordinates, any), the matrix that takes centred shares into [-1, 1] along each direction."""
    vectors = np.linalg.svd(slopes, full_matrices=False)[0]
    return 2 * vectors / abs(vectors).sum(axis=0)


def scattered(count: int, dimension: int, seed: int) -> Array:
    """Random shares. They crowd toward the ends of the ranges, where a polynomial is at its worst."""
    return np.sin(np.random.default_rng(seed).uniform(0, np.pi / 2, (count, dimension))) ** 2


def corners(dimension: int) -> Array:
    """All, or as many as there are tests."""
    most = int(FAR) * dimension
    if 2**dimension <= most:
        return np.array([*product((0.0, 1.0), repeat=dimension)])
    return np.random.default_rng(0).integers(2, size=(most, dimension)).astype(float)


@dataclass(frozen=True)
class Terms:
    """The polynomials that are `settled`, and the next higher ones, which are on trial."""

    directions: Array
    settled: list[Index]

    @cached_property
    def trials(self) -> list[Index]:
        """A polynomial needs all those below it."""
        known, axes = set(self.settled), range(len(self.directions))
        above = dict.fromkeys(_moved(index, axis, 1) for index in self.settled for axis in axes)
        return [new for new in above if new not in known and all(_moved(new, k, -1) in known for k in axes if new[k])]

    @property
    def indices(self) -> list[Index]:
        return [*self.settled, *self.trials]

    def table(self, shares: Array) -> Array:
        parts = torch.from_numpy(shares), torch.from_numpy(self.directions), torch.tensor(self.indices)
        return polynomial_table(*parts, np.max(self.indices, axis=0).tolist()).numpy()

    def next_members(self, known: Array, count: int) -> Array:
        """Each is put where the others fix the fit least, which is where its leverage is largest."""
        dimension = len(self.directions)
        pool = np.concatenate([corners(dimension), scattered(PROBE + SEVERAL * len(known), dimension, len(known) + 1)])
        basis = np.linalg.qr(self.table(np.concatenate([known, pool])))[0]
        taken, free = basis[: len(known)], basis[len(known) :]
        spread = free @ np.linalg.inv(taken.T @ taken + RIDGE**0.5 * np.eye(basis.shape[1]))
        chosen: list[int] = []
        for _ in range(count):
            leverages = np.vecdot(spread, free)
            leverages[chosen] = -np.inf
            chosen.append(best := int(leverages.argmax()))
            spread -= np.outer(spread @ free[best], spread[best] / (1 + leverages[best]))
        return pool[chosen]

    def coefficients(self, shares: Array, importance: Array, values: Array) -> Array:
        """(polynomials, any), from the members' values, which hold their importance.

        Along slanted directions the table is ill-conditioned, and its inverse, if formed, would magnify the rounding.
        """
        left, strengths, right = np.linalg.svd(self.table(shares) * importance[:, None], full_matrices=False)
        kept = strengths > RIDGE * FAR * strengths[0]
        return right[kept].T / strengths[kept] @ (left[:, kept].T @ values)

    def gains(self, shares: Array, importance: Array, values: Array) -> Array:
        """What each trial takes off the root mean square misfit of these values, which hold their importance."""
        basis = np.linalg.qr(self.table(shares) * importance[:, None])[0][:, len(self.settled) :]
        return np.linalg.norm(basis.T @ values, axis=1) / len(shares) ** 0.5

    def raised(self, gains: Array, everywhere: bool) -> "Terms":
        kept = (index for index, marked in zip(self.trials, bulk(gains), strict=True) if marked or everywhere)
        return Terms(self.directions, [*self.settled, *kept])

    @property
    def higher(self) -> "Terms":
        return Terms(self.directions, self.indices)

    def lowered_within(self, count: int) -> "Terms":
        """The first of them, which matter most, and no more than so many."""
        fewer = (Terms(self.directions, self.settled[:end]) for end in range(min(len(self.settled), count), 0, -1))
        return next(own for own in fewer if len(own.indices) <= count or len(own.settled) == 1)

    def padded(self, fewer: "Terms", coefficients: Array) -> Array:
        """Coefficients of some of these polynomials, with zeros for the rest."""
        found = np.zeros((len(self.indices), coefficients.shape[1]))
        found[[*map(self.indices.index, fewer.indices)]] = coefficients
        return found


def _moved(index: Index, axis: int, step: int) -> Index:
    return tuple(own + step * (k == axis) for k, own in enumerate(index))
