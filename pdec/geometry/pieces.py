"""A patch of space, extended over time and `vary` coordinates, with the test of which of its points count."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pdec.geometry.frame import Array, Frame, normalised
from pdec.geometry.patches import Flat, Patch, Spots
from pdec.geometry.shapes import Primitive

# Of spots: 0 where they do not count, else 1, or -1 where the patch's normal must be turned round.
Judge = Callable[[Spots], Array]


class Found(NamedTuple):
    """What parameters stand for. Points are in the spec's units; normals and density in unit terms."""

    counts: Array
    points: Array
    normals: Array | None
    density: Array

    def take(self, rows: Array) -> "Found":
        normals = None if self.normals is None else self.normals[rows]
        return Found(self.counts[rows], self.points[rows], normals, self.density[rows])


@dataclass(frozen=True, eq=False)
class Piece:
    """Its parameters are the patch's, then one for each of the `spans`."""

    frame: Frame
    patch: Patch
    judge: Judge | None
    cutters: list[Primitive]  # all whose surfaces the judge's verdict can change across
    spans: Mapping[int, tuple[float, float]]  # the unit range of each free coordinate outside space
    pins: Mapping[int, float]  # in the spec's units
    where: Callable[[Array], Array] | None

    @property
    def size(self) -> int:
        return self.patch.size + len(self.spans)

    @property
    def whole(self) -> bool:
        """Whether every parameter counts."""
        return self.judge is None and self.where is None

    def in_space(self) -> "Piece":
        return replace(self, spans={})

    def find(self, parameters: Array) -> Found:
        positions, normals, density = spots = self.patch.place(parameters[:, : self.patch.size])
        counts = density > 0
        if self.judge is not None:
            verdict = self.judge(spots)
            counts &= verdict != 0
            normals = None if normals is None else normals * verdict[:, None]
        points = self._points(positions, parameters[:, self.patch.size :])
        if self.where is not None:
            counts[counts] = self.where(points[counts])
        return Found(counts, points, normals, density)

    def _points(self, positions: Array, others: Array) -> Array:
        unit = np.full((len(positions), len(self.frame.low)), 0.5)
        unit[:, self.frame.space] = positions
        for (axis, (low, high)), column in zip(self.spans.items(), others.T, strict=True):
            unit[:, axis] = low * (1 - column) + high * column
        points = np.clip(self.frame.to_world(unit), self.frame.low, self.frame.high)
        for axis, value in self.pins.items():
            points[:, axis] = value
        return points

    def marks(self, parameter: int) -> Array:
        """The values of a parameter, 0 and 1 among them, at which the piece is known to change abruptly."""
        marks, patch = [np.array([0.0, 1.0])], self.patch
        if parameter < patch.size:
            marks.append(patch.marks(parameter))
            if isinstance(patch, Flat) and patch.sides.all():
                marks += [patch.parameter_at(parameter, part.marks(patch.axes[parameter])) for part in self.cutters]
        return np.unique(np.concatenate(marks).clip(0, 1))

    def bounded_parameters(self) -> list[int]:
        """The parameters whose ends are edges of the piece."""
        axes = [self.frame.space[axis] for axis in self.patch.axes] if isinstance(self.patch, Flat) else []
        numbered = [*enumerate(axes), *enumerate(self.spans, self.patch.size)]
        return [parameter for parameter, axis in numbered if axis not in self.frame.periodic]

    def true_normals(self, found: Found) -> Array | None:
        return None if found.normals is None else normalised(found.normals / self.frame.extent)
