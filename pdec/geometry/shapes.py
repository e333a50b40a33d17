"""Solids in unit space: the primitives that have closed forms, and their combinations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pdec.geometry.frame import Array, normalised
from pdec.geometry.patches import Flat, Graph, Patch, Slice, Sphere
from pdec.geometry.sequences import unit_points

_SHEET_PROBES = 2048
_OVERSIZED = 5  # sides of the cube


class Shape(ABC):
    """A solid. Positions are (N, S), in unit space."""

    @abstractmethod
    def inside(self, positions: Array) -> Array: ...

    @abstractmethod
    def bounds(self) -> tuple[Array, Array]:
        """The corners of a block that holds the part of the shape in the unit cube."""

    @abstractmethod
    def primitives(self) -> list["Primitive"]: ...


class Primitive(Shape):
    """A solid with a surface of its own."""

    curved = True  # whether the length of a line's cut through it can vary like a square root

    @abstractmethod
    def near(self, positions: Array, distance: float) -> Array:
        """True within this distance of the surface, and seldom elsewhere."""

    @abstractmethod
    def normals(self, positions: Array) -> Array:
        """Unit normals, inward or outward, at points of the surface."""

    @abstractmethod
    def crossings(self, positions: Array, axis: int) -> Array:
        """Where the lines along an axis through these points meet the surface: (N, K), padded with NaN."""

    def primitives(self) -> list["Primitive"]:
        return [self]

    def surface_bounds(self) -> tuple[Array, Array]:
        return self.bounds()

    def marks(self, axis: int) -> Array:
        """Where corners and tangent points lie along an axis."""
        return np.array([corner[axis] for corner in self.surface_bounds()])

    def skin(self) -> Patch | None:
        """The whole surface as one patch, where there is such a map."""
        return None

    def patches(self, held: Slice) -> list[Patch]:
        """Patches that cover the surface's part in a slice once."""
        low, high = self.surface_bounds()
        # Little of a shape much larger than the cube is in it, and graphs cover only that.
        if not held and (high - low).max() <= _OVERSIZED and (skin := self.skin()):
            return [skin]
        graphs: list[Patch] = []
        for axis in sorted(set(range(len(low))) - set(held)):
            base = Flat.within(low, high, {**held, axis: 0.0})
            lines = base.place(unit_points(_SHEET_PROBES, base.size, np.random.default_rng(0))).positions
            sheets = np.isfinite(self.crossings(lines, axis)).sum(axis=1).max()
            graphs += [Graph(base, axis, sheet, self.crossings, self.normals) for sheet in range(sheets)]
        return graphs


@dataclass(frozen=True, eq=False)
class Rect(Primitive):
    low: Array
    high: Array
    curved = False

    def _excess(self, positions: Array) -> Array:
        return np.maximum(self.low - positions, positions - self.high)

    def inside(self, positions: Array) -> Array:
        inside = np.ones(len(positions), bool)
        for column, low, high in zip(positions.T, self.low, self.high, strict=True):
            inside &= (low <= column) & (column <= high)
        return inside

    def near(self, positions: Array, distance: float) -> Array:
        return abs(self._excess(positions).max(axis=1)) <= distance

    def normals(self, positions: Array) -> Array:
        across = np.eye(len(self.low))[self._excess(positions).argmax(axis=1)]
        return across * np.sign(2 * positions - self.low - self.high)

    def crossings(self, positions: Array, axis: int) -> Array:
        hit = np.delete(self._excess(positions), axis, axis=1).max(axis=1, initial=0) <= 0
        return np.where(hit[:, None], self.marks(axis), np.nan)

    def bounds(self) -> tuple[Array, Array]:
        return self.low, self.high

    def patches(self, held: Slice) -> list[Patch]:
        return [
            Flat.within(self.low, self.high, {**held, axis: corner[axis]}, sign * across)
            for axis, across in enumerate(np.eye(len(self.low)))
            for sign, corner in ((-1, self.low), (1, self.high))
            if axis not in held
        ]


@dataclass(frozen=True, eq=False)
class Ball(Primitive):
    centre: Array
    radii: Array  # one radius, in the unit of each axis

    def _square(self, positions: Array) -> Array:
        offsets = (positions - self.centre) / self.radii
        return np.einsum("ni,ni->n", offsets, offsets)

    def inside(self, positions: Array) -> Array:
        return self._square(positions) <= 1

    def near(self, positions: Array, distance: float) -> Array:
        return abs(np.sqrt(self._square(positions)) - 1) <= distance / self.radii.min()

    def normals(self, positions: Array) -> Array:
        return normalised((positions - self.centre) / self.radii**2)

    def crossings(self, positions: Array, axis: int) -> Array:
        nearest = positions.copy()
        nearest[:, axis] = self.centre[axis]
        with np.errstate(invalid="ignore"):
            half_chord = self.radii[axis] * np.sqrt(1 - self._square(nearest))
        return self.centre[axis] + half_chord[:, None] * [-1, 1]

    def bounds(self) -> tuple[Array, Array]:
        return self.centre - self.radii, self.centre + self.radii

    def skin(self) -> Patch | None:
        return Sphere(self.centre, self.radii) if len(self.centre) > 1 else None


@dataclass(frozen=True, eq=False)
class Halfspace(Primitive):
    """The points whose component along a unit normal is at most the offset."""

    normal: Array
    offset: float
    curved = False

    def inside(self, positions: Array) -> Array:
        return positions @ self.normal <= self.offset

    def near(self, positions: Array, distance: float) -> Array:
        return abs(positions @ self.normal - self.offset) <= distance

    def normals(self, positions: Array) -> Array:
        return np.tile(self.normal, (len(positions), 1))

    def crossings(self, positions: Array, axis: int) -> Array:
        if self.normal[axis] == 0:
            return np.empty((len(positions), 0))
        return (positions[:, axis] + (self.offset - positions @ self.normal) / self.normal[axis])[:, None]

    def bounds(self) -> tuple[Array, Array]:
        return np.zeros(len(self.normal)), np.ones(len(self.normal))

    def marks(self, axis: int) -> Array:
        return np.array([self.offset / self.normal[axis]] if abs(self.normal[axis]) == 1 else [])

    def patches(self, held: Slice) -> list[Patch]:
        axis = int(abs(self.normal).argmax())
        if np.count_nonzero(self.normal) > 1 or axis in held:
            return super().patches(held)
        return [Flat.within(*self.bounds(), {**held, axis: self.offset / self.normal[axis]}, self.normal)]


@dataclass(frozen=True, eq=False)
class Combination(Shape):
    """The "union", "difference" or "intersection" of two shapes."""

    kind: str
    first: Shape
    second: Shape

    def inside(self, positions: Array) -> Array:
        first, second = self.first.inside(positions), self.second.inside(positions)
        return first | second if self.kind == "union" else first & (~second if self.kind == "difference" else second)

    def bounds(self) -> tuple[Array, Array]:
        if self.kind == "difference":
            return self.first.bounds()
        lows, highs = np.stack([self.first.bounds(), self.second.bounds()], axis=1)
        if self.kind == "union":
            return lows.min(axis=0), highs.max(axis=0)
        return lows.max(axis=0), highs.min(axis=0)

    def primitives(self) -> list[Primitive]:
        return list(dict.fromkeys(self.first.primitives() + self.second.primitives()))


def touches(shape: Shape, positions: Array, hair: float) -> Array:
    """Whether each point is in the shape or within rounding of it.

    Being near a primitive's surface is not enough: a cut flush with a face leaves nothing there. So points around
    those in doubt are tried, along the axes first and then in enough directions to enter a sharp corner.
    """
    inside = shape.inside(positions)
    doubtful = np.flatnonzero(~inside)
    doubtful = doubtful[np.any([part.near(positions[doubtful], 4 * hair) for part in shape.primitives()], axis=0)]
    axes = np.eye(positions.shape[1])
    scattered = normalised(unit_points(512, len(axes), np.random.default_rng(0)) - 0.5) if len(doubtful) else axes
    for steps in (np.vstack([axes, -axes]), *np.split(scattered, [16, 64, 128, 256])):
        around = positions[doubtful, None] + 4 * hair * steps
        inside[doubtful] = shape.inside(around.reshape(-1, len(axes))).reshape(around.shape[:2]).any(axis=1)
        doubtful = doubtful[~inside[doubtful]]
    return inside
