"""The factor of the Gram matrix, found from the rows themselves by a multifrontal QR factorization.

Forming the Gram matrix squares the condition number. This does not, so it keeps changes that cost 1e-13 in the rows,
where Cholesky's loses those below 1e-7. Rows that read several patches are parted as in `condensation`, so that the
patches are eliminated one by one, and the fronts hold faces alone.
"""

import numpy as np
from scipy.linalg import blas, lapack

from pdec.geometry.frame import Array
from pdec.runtime.backend import deadline
from pdec.runtime.linalg.condensation import Blocks, Pattern
from pdec.runtime.linalg.dissection import Dissection, Front
from pdec.runtime.tuning import NEAR

_Rows = tuple[Array, Array]  # a block of rows, and the unknown of each of its columns


class Layout:
    """The order in which the outer unknowns are eliminated. The elements are the patches, then cells that read none."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern, self.inner = pattern, pattern.count * pattern.width
        loose = [coupling for coupling in pattern.couplings if not coupling.patches]
        self.elements = [*pattern.outer, *(cell for coupling in loose for cell in coupling.shared)]
        places = np.concatenate([pattern.centres, *(coupling.places for coupling in loose)])
        self.dissection = Dissection(pattern.size, self.elements, places)


class OrthogonalFactor:
    """R, where RᵀR is the Gram matrix. Its ridge is no more than the rounding of each column.

    Its unknowns are the patches' weights, and then the pattern's outer ones. The features of a patch that the boundary
    has `cut` are nearly dependent, so its ridge is larger, or rounding alone would set their weights.
    """

    def __init__(self, layout: Layout, blocks: Blocks, cut: Array | bool = False) -> None:
        self._layout, self._rows = layout, _parted(layout, blocks)
        squares = np.zeros(layout.inner + layout.pattern.size)
        for rows, columns in (block for own in self._rows for block in own):
            np.add.at(squares, columns, (rows**2).sum(axis=0))
        self._rounding = np.finfo(float).eps * np.sqrt(squares)
        self._ridge = np.where(squares > 0, self._rounding, 1.0)
        self._ridge[: layout.inner].reshape(layout.pattern.count, -1)[cut] /= NEAR
        self._ridge[layout.inner + layout.pattern.shared :] = 0  # what parts a row is fixed by that row
        self._steps: list[tuple[Array, Array, Array, Array]] = []
        self._front(layout.dissection.root)
        del self._rows

    def solve(self, vector: Array) -> Array:
        found, inner = np.zeros(len(self._ridge)), self._layout.inner
        found[: len(vector)] = vector
        found[inner:][self._layout.dissection.unused] = 0
        for own, rest, factor, coupling in self._steps:
            found[own] = reduced = blas.dtrsv(factor, found[own], trans=True)
            found[rest] -= reduced @ coupling
        for own, rest, factor, coupling in reversed(self._steps):
            found[own] = blas.dtrsv(factor, found[own] - coupling @ found[rest])
        return found[: len(vector)]

    def rounding(self, vector: Array) -> float:
        """The size of the rows that rounding makes of a change in the weights."""
        return float(np.linalg.norm(self._rounding[: len(vector)] * vector))

    def _front(self, front: Front) -> _Rows:
        parts = [self._front(child) for child, _ in front.children]
        parts += [self._element(element) for element, _ in front.elements]
        return self._eliminate(parts, self._layout.inner + front.unknowns, front.eliminated)

    def _element(self, element: int) -> _Rows:
        pattern, parts = self._layout.pattern, self._rows[element]
        if element >= pattern.count:
            return parts.pop()
        own, self._rows[element] = element * pattern.width + np.arange(pattern.width), []
        return self._eliminate(parts, np.concatenate([own, self._layout.inner + pattern.outer[element]]), len(own))

    def _eliminate(self, parts: list[_Rows], unknowns: Array, count: int) -> _Rows:
        """The rows that are left for the other unknowns, after the first `count`."""
        own, rest, order = unknowns[:count], unknowns[count:], np.argsort(unknowns)
        parts = [*parts, (np.diag(self._ridge[own])[self._ridge[own] > 0], own)]
        matrix, first = np.zeros((sum(len(rows) for rows, _ in parts), len(unknowns))), 0
        for rows, columns in parts:
            places, band = order[np.searchsorted(unknowns, columns, sorter=order)], matrix[first : first + len(rows)]
            if len(np.unique(places)) == len(places):
                band[:, places] = rows
            else:  # a periodic joint may read a patch twice
                np.add.at(band.T, places, rows.T)
            first += len(rows)
        deadline.check()
        if not matrix.size:
            return matrix, rest
        # With the heavy rows first, their rounding stays out of the light ones.
        matrix = np.asfortranarray(matrix[np.argsort(-abs(matrix[:, : count or None]).max(axis=1), kind="stable")])
        room = int(lapack.dgeqrf_lwork(*matrix.shape)[0])
        upper = np.triu(lapack.dgeqrf(matrix, room, overwrite_a=True)[0][: matrix.shape[1]])
        if count:
            self._steps.append((own, rest, np.asfortranarray(upper[:count, :count]), upper[:count, count:].copy()))
        return upper[count:, count:].copy(), rest


def _parted(layout: Layout, blocks: Blocks) -> list[list[_Rows]]:
    """Each element's rows. The square of a sum of k parts is the least of k times the squares of a chain of them."""
    pattern = layout.pattern
    found: list[list[_Rows]] = [[] for _ in range(pattern.count)]
    for index, (coupling, links) in enumerate(zip(pattern.couplings, pattern.links, strict=True)):
        cells = len(coupling.places)
        own, shared = blocks(index, slice(None))
        for rank, link in enumerate(links):
            signs = [1] * (rank > 0) + [-1] * (rank < len(links) - 1)
            joins = [np.tile(sign * np.eye(coupling.rows), (cells, 1, 1)) for sign in signs]
            pieces = own[rank : rank + 1] + ([] if rank else shared) + joins
            rows = np.concatenate(pieces or [np.empty((cells, 0, 0))], axis=2) * len(links) ** 0.5
            outer = layout.inner + link.unknowns
            if link.patches is None:
                found += [[block] for block in zip(rows, outer, strict=True)]
                continue
            columns = np.concatenate([link.patches[:, None] * pattern.width + np.arange(pattern.width), outer], axis=1)
            for patch, block in zip(link.patches.tolist(), zip(rows, columns, strict=True), strict=True):
                found[patch].append(block)
    return found
