"""Maps from a cube of parameters onto parts of unit space: blocks, faces, spheres, facets and graphs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from pdec.geometry.frame import Array, normalised

Slice = Mapping[int, float]  # the unit values of the space axes that are held still

_MOST_SEPARATE_TRIANGLES = 48


class Spots(NamedTuple):
    """Where parameters land. `density` is the unit measure there for each unit of parameter volume."""

    positions: Array  # NaN where a parameter lands nowhere
    normals: Array | None
    density: Array


class Patch(ABC):
    """A smooth or faceted part of unit space, or of a surface in it."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of parameters."""

    @property
    def rough(self) -> bool:
        """Whether it has too many creases for a rule to follow."""
        return False

    @abstractmethod
    def place(self, parameters: Array) -> Spots: ...

    def marks(self, parameter: int) -> Array:
        """The values of a parameter at which the patch has a crease."""
        return np.empty(0)


@dataclass(frozen=True, eq=False)
class Flat(Patch):
    """A block along the axes. It has no thickness along those not in `axes`; with a normal, it is a face."""

    low: Array
    high: Array
    axes: list[int]
    normal: Array | None = None

    @classmethod
    def within(cls, low: Array, high: Array, held: Slice, normal: Array | None = None) -> "Flat":
        """The part of a block that lies in the unit cube and in a slice."""
        low, high = np.clip(low, 0.0, 1.0), np.clip(np.maximum(low, high), 0.0, 1.0)
        for axis, value in held.items():
            low[axis] = high[axis] = value
        return cls(low, high, [axis for axis in range(len(low)) if axis not in held], normal)

    @property
    def size(self) -> int:
        return len(self.axes)

    @property
    def sides(self) -> Array:
        return (self.high - self.low)[self.axes]

    def place(self, parameters: Array) -> Spots:
        positions = np.tile(self.low, (len(parameters), 1))
        positions[:, self.axes] += parameters * self.sides
        normals = None if self.normal is None else np.tile(self.normal, (len(parameters), 1))
        return Spots(positions, normals, np.full(len(parameters), self.sides.prod()))

    def parameter_at(self, parameter: int, values: Array) -> Array:
        """The parameter's value where its axis has these."""
        return (values - self.low[self.axes[parameter]]) / self.sides[parameter]


@dataclass(frozen=True, eq=False)
class Sphere(Patch):
    """A sphere, covered evenly, as it appears in unit space: stretched along the axes."""

    centre: Array
    radii: Array

    @property
    def size(self) -> int:
        dimension = len(self.centre)
        return dimension - 1 if dimension <= 3 else dimension

    def place(self, parameters: Array) -> Spots:
        directions = self._directions(parameters)
        half = len(self.centre) / 2
        slopes = directions / self.radii
        density = 2 * math.pi**half / math.gamma(half) * self.radii.prod() * np.linalg.norm(slopes, axis=1)
        return Spots(self.centre + directions * self.radii, normalised(slopes), density)

    def _directions(self, parameters: Array) -> Array:
        if len(self.centre) > 3:
            return normalised(torch.special.ndtri(torch.from_numpy(parameters.clip(1e-12, 1 - 1e-12))).numpy())
        angle = 2 * np.pi * parameters[:, -1]
        circle = np.stack([np.cos(angle), np.sin(angle)], axis=1)
        if len(self.centre) == 2:
            return circle
        height = 2 * parameters[:, :1] - 1  # equal heights hold equal areas
        return np.hstack([circle * np.sqrt(1 - height**2), height])


class Facets(Patch):
    """Segments in the plane or triangles in space. The first parameter runs through them by their measure."""

    def __init__(self, corners: Array, normals: Array, measures: Array) -> None:
        self._corners, self._normals, self._measure = corners, normals, measures.sum()
        self._ends = np.concatenate([[0], np.cumsum(measures) / self._measure])

    @property
    def size(self) -> int:
        return self._corners.shape[1] - 1

    @property
    def rough(self) -> bool:
        return self.size == 2 and len(self._corners) > _MOST_SEPARATE_TRIANGLES

    def place(self, parameters: Array) -> Spots:
        facet, along = locate(parameters[:, 0], self._ends)
        corners, along = self._corners[facet], along[:, None]
        target = corners[:, 1]
        if self.size == 2:
            along, target = np.sqrt(along), target + parameters[:, 1:] * (corners[:, 2] - target)
        positions = corners[:, 0] + along * (target - corners[:, 0])
        return Spots(positions, self._normals[facet], np.full(len(facet), self._measure))

    def marks(self, parameter: int) -> Array:
        return self._ends if parameter == 0 else np.empty(0)


@dataclass(frozen=True, eq=False)
class Graph(Patch):
    """One sheet of a surface as a height over a face, where no other free axis is nearer to its normal."""

    base: Flat
    axis: int
    sheet: int
    crossings: Callable[[Array, int], Array]
    normals: Callable[[Array], Array]

    @property
    def size(self) -> int:
        return self.base.size

    def place(self, parameters: Array) -> Spots:
        positions, _, density = self.base.place(parameters)
        heights = np.sort(self.crossings(positions, self.axis), axis=1)
        positions[:, self.axis] = heights[:, self.sheet] if self.sheet < heights.shape[1] else np.nan
        normals, found = np.full_like(positions, np.nan), np.isfinite(positions[:, self.axis])
        normals[found] = self.normals(positions[found])
        free = np.array(sorted([*self.base.axes, self.axis]))
        slopes = abs(normalised(normals[:, free]))
        steepest = free[np.argmax(slopes * (1 + 1e-6 * free), axis=1)]  # the bias settles ties, as at 45 degrees
        positions[(steepest != self.axis) | np.isnan(slopes[:, 0])] = np.nan
        return Spots(positions, normals, density / slopes.max(axis=1))


def locate(values: Array, ends: Array) -> tuple[Array, Array]:
    """Which interval between increasing ends each value is in, and how far along it."""
    index = np.clip(np.searchsorted(ends, values, side="right") - 1, 0, len(ends) - 2)
    return index, np.clip((values - ends[index]) / np.maximum(ends[index + 1] - ends[index], 1e-300), 0, 1)


def side_by_side(tables: Sequence[Array], rows: int) -> Array:
    return np.hstack([np.empty((rows, 0)), *tables])


def ragged(rows: Array, values: Array, count: int) -> Array:
    """A table with `count` rows, padded with NaN, from values and the row of each."""
    order = np.argsort(rows, kind="stable")
    rows, values = rows[order], values[order]
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table = np.full((count, columns.max(initial=-1) + 1), np.nan)
    table[rows, columns] = values
    return table
