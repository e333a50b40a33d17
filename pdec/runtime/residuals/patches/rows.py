"""Terms on a batch of cells, as rows of a least-squares problem.

A term has a row for each point, times the root of the point's weight, and more for its moments over each cell. The
mean is what the term fails to conserve there. It counts far more than the rest, and the slopes somewhat more, since the
smoother a residual is, the farther its effect reaches. In each cell the rows are divided by the term's response to a
feature of the patch's own size, so that all of them are relative errors of the fields.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from pdec.geometry.frame import Array, Frame
from pdec.runtime.models.patches.cells import Cells
from pdec.runtime.models.patches.space import Part
from pdec.runtime.problem import Term
from pdec.runtime.residuals.patches.readers import Reader, Times, Window
from pdec.runtime.tuning import FAR

MEAN = 1e3  # the weight of a mean: enough that no patch leaks, at a cost of six digits in the Gram matrix


@dataclass
class Evaluation:
    """A batch's `values` (terms, B, times, M), with its nonzero derivatives by the reads.

    Entry e is `slopes[e]`, the derivative of term `terms[e]` by read `reads[e]`. Integrals have `far`, their part of
    the Jacobian (rows, weights), and `far_responses` (terms, B).
    """

    values: Array
    terms: tuple[int, ...]
    reads: tuple[int, ...]
    slopes: Array
    far: sparse.csr_array | None = None
    far_responses: Array | float = 0.0
    kept: Array | None = None  # which rows count, where some do not


@dataclass(eq=False)
class Rows(ABC):
    """`terms` has an entry for each real term, so two for a complex one."""

    kind: str
    terms: Sequence[Term]
    cells: Cells
    times: Times
    readers: list[Reader]
    frame: Frame
    conserved: bool = True  # whether it has rows for its moments
    importance: Array | float = 1.0  # a factor on each term, or on each term in each cell
    extra: list[tuple[Part, Array]] = field(default_factory=list)  # patches that stand for an integral in the factor
    moment_weights: tuple[float, float] = (MEAN, FAR)  # of the mean, and of the slopes

    @abstractmethod
    def evaluate(self, weights: Array, scales: Array | None) -> Evaluation:
        """Without the fields' scales, only the values are wanted."""

    def set_window(self, window: Window | None) -> bool:
        """Returns whether that changes which rows there are, or what they read."""
        return sum(reader.set_window(window) for reader in self.readers) > 0

    @cached_property
    def roots(self) -> Array:
        """(B, times, M): of the points' weights."""
        weights = self.cells.weights
        for axis in self.frame.radial:
            radii = self.frame.to_world(self.cells.points)[..., axis]
            largest = radii.max(axis=1, keepdims=True)
            weights = weights * np.divide(radii, largest, out=np.ones_like(radii), where=largest > 0)
        return np.sqrt(weights[:, None] * np.array(self.times.weights)[:, None])

    @cached_property
    def moments(self) -> Array:
        """(B, moments, times * M): what takes a cell's rows to those of its mean and of its slope along each axis."""
        if not self.conserved:
            return np.empty((len(self.cells), 0, self.roots[0].size))
        points = np.repeat(self.cells.points[:, None], len(self.times.nodes), axis=1)
        if self.times.clock is not None:
            points[..., self.times.clock] = np.array(self.times.nodes)[:, None]
        roots, points = self.roots.reshape(len(points), 1, -1), points.reshape(len(points), -1, points.shape[-1]).mT
        offsets = (points - points[..., :1])[:, (points != points[..., :1]).any(axis=(0, 2))]
        total = (roots**2).sum(axis=-1, keepdims=True)
        slopes = roots * (offsets - offsets @ roots.mT**2 / total)
        sizes = np.sqrt((slopes**2).sum(axis=-1, keepdims=True) / total)
        of_mean, of_slopes = self.moment_weights
        return np.concatenate([of_mean * roots, of_slopes * slopes / np.where(sizes > 0, sizes, 1)], axis=1)

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return len(self.terms), len(self.cells), self.roots[0].size + self.moments.shape[1]

    @cached_property
    def reduction(self) -> Array | None:
        """(B, fewer rows, times * M): rows with the same Gram matrix as all of a term's, moments included."""
        return None

    @property
    def block_rows(self) -> int:
        """The rows of a cell's block of the Jacobian."""
        return self.shape[0] * (self.shape[2] if self.reduction is None else self.reduction.shape[1])

    @cached_property
    def owners(self) -> Array:
        """The field or constant of each read."""
        groups = [(len(reader.derivatives), reader.part.tiling.tiler.group) for reader in self.readers]
        return np.array([field for count, group in groups for field, _ in group.components * count], int)

    @cached_property
    def orders(self) -> Array:
        """(reads, D): each read's derivative."""
        found = [orders for r in self.readers for orders in r.derivatives for _ in range(r.part.shape[1])]
        return np.array(found, int).reshape(-1, len(self.frame.low))

    @cached_property
    def sites(self) -> list[tuple[Part, Array, list[int]]]:
        """The distinct patches that the cells read, each with the readers that read there."""
        sites: list[tuple[Part, Array, list[int]]] = []
        for index, (part, patches) in enumerate([*((r.part, r.patches) for r in self.readers), *self.extra]):
            same = [site for site in sites if site[0] is part and np.array_equal(site[1], patches)]
            sites += [] if same else [(part, patches, [])]
            (same or sites[-1:])[0][2].extend([index] * (index < len(self.readers)))
        return sites

    def sizes(self, scales: Array) -> Array:
        """(reads, B): what each read is for a feature of its patch's own size, given the fields' scales."""
        sizes = [np.repeat(reader.responses, reader.part.shape[1], axis=0) for reader in self.readers]
        return np.concatenate([np.empty((0, len(self.cells))), *sizes]) * scales[self.owners, None]

    def read(self, weights: Array) -> Array:
        """(reads, B, times, M)."""
        found = [reader.values(weights) for reader in self.readers]
        return found[0] if len(found) == 1 else np.concatenate([np.empty((0, *self.roots.shape)), *found])


class LinearRows:
    """A batch about some weights. `responses` (entries, B) are the squared responses that make up its scale."""

    def __init__(self, rows: Rows, found: Evaluation, scales: Array) -> None:
        self.rows, self.found = rows, found
        self.roots = rows.roots if found.kept is None else rows.roots * found.kept
        self._to_terms, self._to_reads = _summing(found.terms, len(rows.terms)), _summing(found.reads, len(rows.owners))
        self._terms, self._reads = np.array(found.terms, int), np.array(found.reads, int)
        sizes = rows.sizes(scales)
        shares = self.roots**2 / np.maximum((self.roots**2).sum(axis=(1, 2), keepdims=True), np.finfo(float).tiny)
        self._mean_squares = (found.slopes**2 * shares).sum(axis=(2, 3))
        self.responses = self._mean_squares * sizes[self._reads] ** 2
        self.scale = self.scale_for(sizes) if rows.kind != "data" else np.ones(rows.shape[:2])
        self.weigh_by(rows.importance)

    def scale_for(self, sizes: Array) -> Array:
        """(terms, B): one over the terms' response to reads of these sizes."""
        total = self._to_terms @ (self._mean_squares * sizes[self._reads] ** 2) + self.found.far_responses
        return np.where(total > 0, total, np.inf) ** -0.5

    def weigh_by(self, importance: Array | float) -> None:
        self.importance = importance
        self._factors = (self.scale * importance)[..., None, None] * self.roots

    def at_instant(self, part: Part, rate: float) -> "LinearRows":
        """The same rows at an instant, with the slopes' means over the slab. See `Reader.at_instant`."""
        rows, slopes, single = self.rows, self.found.slopes, copy.copy(self)
        single.rows = replace(rows, times=Times(), readers=[reader.at_instant(part, rate) for reader in rows.readers])
        if slopes.shape[2] > 1:
            single.found = replace(self.found, slopes=np.array([rows.times.weights]) @ slopes)
        single.roots = np.linalg.norm(self.roots, axis=1, keepdims=True)
        single.weigh_by(self.importance)
        return single

    def weighed(self, values: Array, out: Array) -> None:
        """Fill `out`, (terms, B, rows), with the rows for these values of the terms."""
        rows = (values * self._factors).reshape(*out.shape[:2], -1)
        out[..., : rows.shape[-1]] = rows
        out[..., rows.shape[-1] :] = (self.rows.moments @ rows[..., None])[..., 0]

    def times(self, step: Array, out: Array) -> None:
        products = self.found.slopes * self.rows.read(step)[self._reads]
        values = (self._to_terms @ products.reshape(len(products), self.roots.size)).reshape(self._factors.shape)
        self.weighed(values if self.found.far is None else values + (self.found.far @ step).reshape(values.shape), out)

    def add_transposed(self, rows: Array, out: Array) -> None:
        count = self.roots[0].size
        values = rows[..., :count] + (rows[..., None, count:] @ self.rows.moments)[..., 0, :]
        self.add_points_transposed(values.reshape(self._factors.shape), out)

    def add_points_transposed(self, values: Array, out: Array) -> None:
        """For the points' rows alone, (terms, B, times, M)."""
        values = values * self._factors
        products = self.found.slopes * values[self._terms]
        reads = (self._to_reads @ products.reshape(len(products), values[0].size)).reshape(-1, *values.shape[1:])
        for reader in self.rows.readers:
            reader.add_transposed(reads[: reader.count], out)
            reads = reads[reader.count :]
        if self.found.far is not None:
            out += values.ravel() @ self.found.far

    def blocks(self, cells: slice) -> list[Array]:
        """For each of the batch's sites, the Jacobian (cells, rows, a patch's weights), in an order of its own."""
        terms, (count, times, points) = len(self.rows.terms), self.roots[cells].shape
        slopes = np.zeros((terms, len(self.rows.owners), count, times, points))
        slopes[self._terms, self._reads] = self.found.slopes[:, cells] * self._factors[self._terms, cells]
        ends = np.cumsum([0, *(reader.count for reader in self.rows.readers)])
        own_moments, size = self.rows.moments[cells].reshape(count, -1, times, points).mT, terms * times * points
        moments = (own_moments[:, :, None, :, None] * np.eye(terms)[:, None, :, None]).reshape(count, -1, size)
        blocks, reduction = [], self.rows.reduction
        for part, patches, readers in self.rows.sites:
            block: Array = (np.empty if readers else np.zeros)((count, size + moments.shape[1], part.width))
            body: Array = block[:, :size].reshape(count, points, -1, part.width)
            for index in readers:
                own: Array = body if index == readers[0] else np.empty_like(body)
                self.rows.readers[index].jacobian(slopes[:, ends[index] : ends[index + 1]], cells, own)
                if own is not body:
                    body += own
            if self.found.far is not None:
                body += self._far_block(part, patches, cells)
            if reduction is None:
                block[:, size:] = moments @ block[:, :size]
            else:
                by_term = body.reshape(count, points, terms, times, -1).transpose(0, 2, 3, 1, 4)
                block = (reduction[cells, None] @ by_term.reshape(count, terms, times * points, -1)).reshape(
                    count, -1, part.width
                )
            blocks.append(block)
        return blocks

    def _far_block(self, part: Part, patches: Array, cells: slice) -> Array:
        """What the integrals read of one patch for each cell. The rest of them is left to conjugate gradients."""
        assert self.found.far is not None
        rows = np.arange(self._factors.size).reshape(self._factors.shape)[:, cells].transpose(1, 3, 0, 2)
        firsts = part.start + patches[cells] * part.width
        found = [
            self.found.far[own.ravel()][:, a : a + part.width].toarray() for own, a in zip(rows, firsts, strict=True)
        ]
        scaled = np.reshape(found, (*rows.shape, -1)) * self._factors.ravel()[rows][..., None]
        return scaled.reshape(*rows.shape[:2], -1, part.width)


@lru_cache
def _summing(targets: tuple[int, ...], count: int) -> Array:
    """The matrix that adds each entry to its target."""
    return (np.arange(count)[:, None] == np.array(targets, int)).astype(float)
