"""The normal equations of rows that each read a few patches, solved by eliminating the patches one by one.

A row `a x + b y` that reads two patches is parted with a new unknown z, since its square is the least value of
`2 (a x - z)² + 2 (b y + z)²`. Then no two patches touch. A face has far fewer rows than a patch has weights, so what
is left when the patches are eliminated is a much smaller sparse system. Rows that read more patches become a chain.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from pdec.geometry.frame import Array
from pdec.runtime.backend import deadline
from pdec.runtime.backend.threads import each
from pdec.runtime.linalg.dissection import Dissection, FrontalFactor, cholesky
from pdec.runtime.linalg.products import times
from pdec.runtime.linalg.substructuring import FaceIteration, Faces
from pdec.runtime.tuning import CACHED, PROBE, RIDGE, SEVERAL

# For a coupling and some of its cells: the Jacobians by each of its patches, and by its shared unknowns.
Blocks = Callable[[int, slice], tuple[list[Array], list[Array]]]


@dataclass(frozen=True)
class Coupling:
    """B cells with so many `rows` each, which read a patch of each of `patches`, and the `shared` unknowns (B, m)."""

    patches: Sequence[Array]
    shared: Array
    rows: int
    places: Array  # (B, D): where each cell lies
    rough: Array | None = None  # which of a joint's rows may be left to iteration


@dataclass(frozen=True)
class _Link:
    """One patch's share of a coupling's rows, which reads the outer `unknowns` (B, m) too.

    Unless the coupling is a plain joint, those have terms among themselves, in the elements from `element` on.
    """

    patches: Array | None
    unknowns: Array
    element: int | None


class Pattern:
    """What factorizing needs that does not change with the Jacobian's values. Patches have `width` weights each.

    The outer unknowns are the shared ones, then those that part the rows. A port is a patch's coupling to one of them.
    """

    def __init__(self, centres: Array, width: int, shared: int, couplings: Sequence[Coupling]) -> None:
        self.count, self.width, self.shared, self.couplings = len(centres), width, shared, couplings
        self.centres, self.links = centres, list[list[_Link]]()
        self.size, direct, places, joints = shared, list[Array](), [centres], [np.empty(0, int)]
        self.faces: list[tuple[Array, list[_Link]]] = []  # the rows that are left to iteration, by batch of joints
        for coupling in couplings:
            cells, joins = len(coupling.places), max(len(coupling.patches) - 1, 0)
            between = self.size + np.arange(joins * cells * coupling.rows).reshape(joins, cells, coupling.rows)
            self.size += between.size
            chain, links = [coupling.shared, *between, coupling.shared[:, :0]], []
            plain = not coupling.shared.size and (
                not joins or joins == 1 and bool(np.not_equal(*coupling.patches).all())
            )
            joints += [between.ravel()] * plain
            for rank, patches in enumerate(coupling.patches or [None]):
                unknowns = np.concatenate(chain[rank : rank + 2], axis=1)
                links.append(_Link(patches, unknowns, None if plain else self.count + len(direct)))
                direct += [] if plain else list(unknowns)
                places += [] if plain else [coupling.places if patches is None else centres[patches]]
            self.links.append(links)
            if plain and joins and coupling.rough is not None and coupling.rough.any():
                self.faces.append((coupling.rough, links))
        self.joints = np.bincount(np.concatenate(joints), minlength=self.size) > 0
        self._arrange_ports()
        self.dissection = Dissection(self.size, [*self.outer, *direct], np.concatenate(places))
        # The iterations pass over the ports hundreds of times, each far more slowly than a front's arithmetic.
        if self.dissection.largest * np.sqrt(self.dissection.largest) < 2 * SEVERAL * PROBE * self.port_count * width:
            self.faces = []
        self.smooth = np.ones(self.size, bool)
        for rough, links in self.faces:
            self.smooth[links[0].unknowns[:, rough]] = False
        if self.faces:
            elements = [own[self.smooth[own]] for own in self.outer]
            self.dissection = Dissection(self.size, [*elements, *direct], np.concatenate(places))

    @property
    def numbers(self) -> int:
        """About the most that factorizing holds at once."""
        kept = (self.count * self.width + self.port_count) * self.width + self.dissection.numbers
        return int(kept + SEVERAL * self.dissection.largest)

    def _arrange_ports(self) -> None:
        """The table of ports is padded, in buckets of patches that have about as many."""
        links = [link for chain in self.links for link in chain if link.patches is not None]
        keys = [link.patches[:, None] * self.size + link.unknowns for link in links if link.patches is not None]
        distinct, ranks = np.unique(np.concatenate([np.empty(0, int), *map(np.ravel, keys)]), return_inverse=True)
        patches, unknowns = np.divmod(distinct, max(self.size, 1))
        counts = np.bincount(patches, minlength=self.count)
        firsts, self.starts = np.cumsum(counts) - counts, np.zeros(self.count, int)
        self.outer = np.split(unknowns, firsts[1:])
        classes = np.ceil(SEVERAL * np.log2(counts + 0.5)) if len(distinct) * self.width > CACHED else counts > 0
        self.buckets, self.port_count = [], 0  # each its patches, their outer unknowns, and its rows of the table
        for own in (np.flatnonzero(classes == value) for value in np.unique(classes)):
            steps = np.arange(counts[own].max())
            padded = unknowns[firsts[own, None] + np.minimum(steps, counts[own, None] - 1)]
            self.buckets.append((own, padded, slice(self.port_count, self.port_count + padded.size)))
            self.starts[own] = self.port_count + np.arange(len(own)) * len(steps)
            self.port_count += padded.size
        rows = np.split(
            (np.arange(len(distinct)) + (self.starts - firsts)[patches])[ranks], np.cumsum([k.size for k in keys])
        )
        self.ports = {id(link): own.reshape(link.unknowns.shape) for link, own in zip(links, rows, strict=False)}


class Factor:
    """Of the Gram matrix, with a ridge. The weights are the patches' in order, and then the shared unknowns."""

    def __init__(self, pattern: Pattern, blocks: Blocks) -> None:
        self._pattern, width = pattern, pattern.width
        self._grams, self._ports = np.zeros((pattern.count, width, width)), np.zeros((pattern.port_count, width))
        self._direct: dict[int, Array] = {}
        added = (2.0 + 2.0) * pattern.joints  # from each side
        self._diagonal = added.copy()
        for index, coupling in enumerate(pattern.couplings):
            size, links = max(CACHED // (coupling.rows * width), 1), pattern.links[index]
            chunks = [slice(start, start + size) for start in range(0, len(coupling.places), size)]

            def add(cells: slice, index: int = index, links: list[_Link] = links) -> None:
                self._add_rows(links, cells, *blocks(index, cells))

            # Threads must not add to the same numbers.
            apart = len(links) > 1 or all(len(set(own.tolist())) == len(own) for own in coupling.patches)
            each(add, chunks) if apart and links[0].element is None else [*map(add, chunks)]
        smooth = FrontalFactor(pattern.dissection, self._eliminate, added, self._diagonal)
        self._buckets = [(own, at, self._ports[rows].reshape(*at.shape, width)) for own, at, rows in pattern.buckets]
        faces = [self._faces(rough, links, added) for rough, links in pattern.faces]
        self._outer = FaceIteration(smooth, partial(_through, self._buckets), added, faces) if faces else smooth

    def solve(self, vector: Array) -> Array:
        """For a vector, or for each column of a matrix."""
        pattern, own, columns = self._pattern, self._pattern.count * self._pattern.width, vector.shape[1:]
        inner = times(self._grams, vector[:own].reshape(pattern.count, pattern.width, -1))
        outer = np.zeros((pattern.size, *columns))
        outer[: pattern.shared] = vector[own:]
        for patches, unknowns, ports in self._buckets:
            if columns:
                ones = np.ones(unknowns.size), unknowns.ravel(), np.arange(unknowns.size + 1)
                summing = sparse.csc_array(ones, shape=(len(outer), unknowns.size))
                outer -= summing @ times(ports, inner[patches]).reshape(-1, *columns)
            else:
                outer -= np.bincount(unknowns.ravel(), times(ports, inner[patches]).ravel(), len(outer))
        outer = self._outer.solve(outer)
        for patches, unknowns, ports in self._buckets:
            inner[patches] -= times(ports.mT, outer[unknowns].reshape(*unknowns.shape, inner.shape[-1]))
        return np.concatenate([times(self._grams.mT, inner).reshape(own, *columns), outer[: pattern.shared]])

    def _add_rows(self, links: list[_Link], cells: slice, own: list[Array], shared: list[Array]) -> None:
        """A plain joint's rows are its ports, and their Gram matrix is formed when the patch is eliminated."""
        deadline.check()
        if len(links) == 2 and links[0].element is None:
            for link, block, sign in zip(links, own, (-2, 2), strict=True):
                self._ports[self._pattern.ports[id(link)][cells]] = sign * block
            return
        for rank, link in enumerate(links):
            if link.patches is not None:
                for patch, gram in zip(link.patches[cells].tolist(), own[rank].mT @ own[rank], strict=True):
                    self._grams[patch] += gram if len(links) == 1 else len(links) * gram
            if link.element is None:
                continue
            unknowns, signs = link.unknowns[cells], [1] * (rank > 0) + [-1] * (rank < len(links) - 1)
            joins = [np.tile(sign * np.eye(own[0].shape[1]), (len(unknowns), 1, 1)) for sign in signs]
            outer = np.concatenate(([] if rank else shared) + joins, axis=2)
            direct = len(links) * (outer.mT @ outer)
            self._direct |= enumerate(-direct, link.element + cells.start)
            np.add.at(self._diagonal, unknowns, direct.diagonal(0, 1, 2))
            if link.patches is not None:
                np.add.at(self._ports, self._pattern.ports[id(link)][cells], len(links) * (outer.mT @ own[rank]))

    def _eliminate(self, element: int) -> Array:
        """Replace a patch's Gram matrix by its factor's inverse, and its ports by what that makes of them."""
        pattern = self._pattern
        if element >= pattern.count:
            return self._direct.pop(element)
        unknowns, start, gram = pattern.outer[element], pattern.starts[element], self._grams[element]
        ports = self._ports[start : start + len(unknowns)]
        joints = ports[pattern.joints[unknowns]]
        gram += joints.T @ joints / 2
        gram[...] = lapack.dtrtri(cholesky(gram, gram.diagonal()), lower=True, overwrite_c=True)[0]
        ports[...] = reduced = ports @ gram.T
        reduced = reduced[pattern.smooth[unknowns]] if pattern.faces else reduced
        return reduced @ reduced.T

    def _faces(self, rough: Array, links: list[_Link], added: Array) -> Faces:
        unknowns, sides = links[0].unknowns[:, rough], (self._pattern.ports[id(link)][:, rough] for link in links)
        blocks = added[unknowns][..., None] * (1 + RIDGE**0.5) * np.eye(unknowns.shape[1])
        for ports in (self._ports[side] for side in sides):
            blocks -= ports @ ports.mT
        return unknowns, np.linalg.inv(blocks)


def _through(buckets: Sequence[tuple[Array, Array, Array]], outer: Array) -> Array:
    """What the eliminated patches take off the outer matrix, times a vector."""
    parts = [
        (unknowns[start : start + size], ports[start : start + size])
        for _, unknowns, ports in buckets
        for size in [max(CACHED // max(ports[0].size, 1), 1)]  # so that the second product finds them in the cache
        for start in range(0, len(ports), size)
    ]
    found = each(lambda own: (own[1] @ (outer[own[0]][:, None] @ own[1]).mT).ravel(), parts)
    return np.bincount(np.concatenate([at.ravel() for at, _ in parts]), np.concatenate(found), len(outer))
