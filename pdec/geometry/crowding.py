"""Distributions on a piece's parameters that favour its edges. Each knows its density, so weights can undo it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pdec.geometry.frame import Array
from pdec.geometry.patches import Flat, locate
from pdec.geometry.pieces import Piece
from pdec.geometry.sequences import unit_points
from pdec.geometry.shapes import Primitive
from pdec.geometry.support import Survey

_COARSEST, _FINEST = 5, 19  # cells along a side, as powers of 2
_CELLS_ACROSS = 8  # the least number of cells across a primitive


class Crowd(Protocol):
    def spread(self, unit: Array) -> Array:
        """Maps even points of the unit cube to points with this distribution."""

    def density(self, parameters: Array) -> Array: ...


@dataclass(frozen=True)
class Ends:
    """Toward both ends of some parameters, as Chebyshev's points are."""

    parameters: list[int]

    def spread(self, unit: Array) -> Array:
        unit[:, self.parameters] = np.sin(np.pi / 2 * unit[:, self.parameters]) ** 2
        return unit

    def density(self, parameters: Array) -> Array:
        density = np.ones(len(parameters))
        for column in parameters.T[self.parameters]:
            density /= np.pi * np.sqrt(column * (1 - column) + 1e-18)
        return density


@dataclass(frozen=True, eq=False)
class Cells:
    """Evenly over some cells of a grid on the leading parameters."""

    grid: tuple[int, ...]
    cells: Array  # flat indices, sorted

    def spread(self, unit: Array) -> Array:
        index, unit[:, 0] = locate(unit[:, 0], np.linspace(0, 1, len(self.cells) + 1))
        corners = np.stack(np.unravel_index(self.cells[index], self.grid), axis=1)
        unit[:, : len(self.grid)] = (corners + unit[:, : len(self.grid)]) / self.grid
        return unit

    def density(self, parameters: Array) -> Array:
        cells = _cells_of(parameters, self.grid)
        among = self.cells[np.searchsorted(self.cells, cells).clip(max=len(self.cells) - 1)] == cells
        return among * (np.prod(self.grid, dtype=float) / len(self.cells))


def crowds(survey: Survey) -> list[tuple[Crowd, float]]:
    """The distributions that suit a piece, each with its share of the crowded points."""
    piece = survey.piece
    rims = _rims(piece) if survey.support.intervals is None else []
    return [(Ends(piece.bounded_parameters()), 0.5 if rims else 1.0), *((rim, 0.5 / len(rims)) for rim in rims)]


def _rims(piece: Piece) -> list[Cells]:
    """Cells along the surfaces that cut a block. A small hole gets a ladder of them, from its size to the block's."""
    block = piece.patch
    if not isinstance(block, Flat) or not 1 <= block.size <= 3:
        return []
    outlines = defaultdict(list)
    for cutter in piece.cutters:
        outline = _outline(piece, block, cutter)
        if len(outline):
            span = np.ptp(outline, axis=0).max() or 1.0
            finest = int(np.clip(np.ceil(np.log2(_CELLS_ACROSS / span)), _COARSEST, _FINEST))
            for power in range(finest, _COARSEST - 1, -2):
                outlines[power].append(outline)
    return [_around(np.concatenate(parts), 2**power) for power, parts in sorted(outlines.items())]


def _outline(piece: Piece, block: Flat, cutter: Primitive) -> Array:
    """The parameters of points on a primitive's surface that are well within the block."""
    held = {axis: block.low[axis] for axis in range(len(block.low)) if axis not in block.axes}
    rng = np.random.default_rng(0)
    spots = [patch.place(unit_points(16**block.size, patch.size, rng)) for patch in cutter.patches(held)]
    positions = np.concatenate([np.empty((0, len(block.low))), *(spot.positions for spot in spots)])
    parameters = (positions - block.low)[:, block.axes] / block.sides
    return parameters[(abs(parameters - 0.5) < 0.5 - piece.frame.hair).all(axis=1)]


def _around(outline: Array, side: int) -> Cells:
    """The cells within half a cell of an outline."""
    grid = (side,) * outline.shape[1]
    steps = (np.indices((2,) * len(grid)).reshape(len(grid), -1).T - 0.5) / side
    return Cells(grid, np.unique(_cells_of((outline[:, None] + steps).reshape(-1, len(grid)), grid)))


def _cells_of(parameters: Array, grid: tuple[int, ...]) -> Array:
    return np.asarray(np.ravel_multi_index(tuple((parameters[:, : len(grid)] * grid).astype(int).T), grid, mode="clip"))
