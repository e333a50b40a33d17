"""Finding which of a piece's parameters count, even where very few do."""

from dataclasses import dataclass

import numpy as np

from pdec.geometry.frame import Array
from pdec.geometry.patches import locate
from pdec.geometry.pieces import Piece
from pdec.geometry.sequences import unit_points

_SAMPLER = "halton"  # Sobol points can all miss a thin band along a diagonal
_BATCH = 2**16
_PROBES = 2**11
_SPARSE = 0.05  # below this share of hits, it pays to close in on them
_GAP = 0.02  # the share of the hits' range that sets two clusters apart


@dataclass(frozen=True, eq=False)
class Support:
    """For each parameter, (K, 2) intervals outside which nothing counts; None where that is all of them."""

    intervals: list[Array] | None = None

    @property
    def volume(self) -> float:
        return float(np.prod([np.diff(intervals).sum() for intervals in self.intervals or []]))

    def spread(self, unit: Array) -> Array:
        """Maps the unit cube evenly onto the support."""
        if self.intervals is None:
            return unit
        return np.stack([self.spread_along(parameter, column) for parameter, column in enumerate(unit.T)], axis=1)

    def spread_along(self, parameter: int, unit: Array) -> Array:
        if self.intervals is None:
            return unit
        starts, ends = self.intervals[parameter].T
        index, along = locate(unit, np.concatenate([[0], np.cumsum(ends - starts)]) / (ends - starts).sum())
        return starts[index] + along * (ends - starts)[index]


@dataclass(frozen=True, eq=False)
class Survey:
    """A piece that is not empty. `share` is how much of its support counts; `measure` is in unit terms."""

    piece: Piece
    support: Support
    share: float
    measure: float


def survey(piece: Piece, probes: int) -> Survey | None:
    """Size a piece up. None if nothing of it shows among this many probes."""
    rng = np.random.default_rng(0)
    first = _measure(piece, Support(), 1 if piece.whole or not piece.size else _PROBES, rng)
    if first.share >= _SPARSE or piece.whole or not piece.size:
        return first if first.share else None
    hits = _search(piece, probes, rng)
    if not len(hits):
        return None
    support = Support([_clusters(column) for column in _explore(piece, hits, rng).T])
    return _measure(piece, support, max(probes // 4, 8 * _PROBES), rng)


def _measure(piece: Piece, support: Support, probes: int, rng: np.random.Generator) -> Survey:
    found = piece.find(support.spread(unit_points(probes, piece.size, rng, _SAMPLER)))
    return Survey(piece, support, found.counts.mean(), found.density[found.counts].sum() / probes * support.volume)


def _search(piece: Piece, probes: int, rng: np.random.Generator) -> Array:
    """Parameters that count. Half the probes give each gap between marks a like share, which finds small parts."""
    marks = [piece.marks(parameter) for parameter in range(piece.size)]
    hits = []
    for _ in range(max(1, probes // _BATCH)):
        parameters = unit_points(min(probes, _BATCH), piece.size, rng, _SAMPLER)
        for column, ends in zip(parameters[len(parameters) // 2 :].T, marks, strict=True):
            column[:] = np.interp(column, np.linspace(0, 1, len(ends)), ends)
        hits.append(parameters[piece.find(parameters).counts])
    return np.concatenate(hits)


def _explore(piece: Piece, hits: Array, rng: np.random.Generator) -> Array:
    """More hits, from steps of every size away from those known, until they outline the parts that they are in."""
    for _ in range(12):
        moved = hits[rng.integers(len(hits), size=_PROBES)]
        moved += rng.normal(size=moved.shape) * 10 ** rng.uniform(-6, 0, moved.shape)
        moved = moved[((moved > 0) & (moved < 1)).all(axis=1)]
        hits = np.concatenate([hits, moved[piece.find(moved).counts]])
    return hits


def _clusters(values: Array) -> Array:
    """Disjoint intervals that hold the values, with room to spare."""
    values = np.sort(values)
    gaps = np.flatnonzero(np.diff(values) > _GAP * np.ptp(values))
    starts, ends = values[np.append(0, gaps + 1)], values[np.append(gaps, -1)]
    room = (ends - starts) / 2 + 1e-7
    starts, ends = np.sort((starts - room).clip(0, 1)), np.sort((ends + room).clip(0, 1))
    apart = starts[1:] > ends[:-1]
    return np.stack([starts[np.append(True, apart)], ends[np.append(apart, True)]], axis=1)
