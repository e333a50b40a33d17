"""The bounding box, and the map between it and the unit cube."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_HAIR = 1e-9


@dataclass(frozen=True, eq=False)
class Frame:
    """The coordinates' ranges. A `log` coordinate is spread over the unit interval by decades."""

    low: Array
    high: Array
    space: list[int]
    time: int | None
    periodic: list[int]
    radial: list[int]
    log: list[int]

    @classmethod
    def of(cls, coordinates: Sequence[Mapping[str, Any]]) -> "Frame":
        def having(key: str, value: Any = True) -> list[int]:
            return [axis for axis, coordinate in enumerate(coordinates) if coordinate.get(key) == value]

        low, high = (np.array([coordinate[end] for coordinate in coordinates], float) for end in ("low", "high"))
        time = next(iter(having("kind", "time")), None)
        return cls(low, high, having("kind", "space"), time, having("periodic"), having("radial"), having("log"))

    @property
    def extent(self) -> Array:
        """The box's sides in space."""
        return (self.high - self.low)[self.space]

    @property
    def rounding(self) -> Array:
        """What rounding may move each unit coordinate by; more in a box far from the origin."""
        return np.maximum(_HAIR, 4 * np.spacing(np.maximum(abs(self.low), abs(self.high))) / (self.high - self.low))

    @property
    def hair(self) -> float:
        """The most that rounding may move a point in unit space."""
        return float(self.rounding[self.space].max(initial=_HAIR))

    def to_unit(self, points: Array) -> Array:
        unit = (points - self.low) / (self.high - self.low)
        for axis in self.log:
            with np.errstate(all="ignore"):
                unit[..., axis] = np.log(points[..., axis] / self.low[axis]) / np.log(self.high[axis] / self.low[axis])
        return unit

    def to_world(self, unit: Array) -> Array:
        points = self.low * (1 - unit) + self.high * unit  # exact on both faces
        for axis in self.log:
            points[..., axis] = self.low[axis] ** (1 - unit[..., axis]) * self.high[axis] ** unit[..., axis]
        return points

    def unit_value(self, axis: int, value: float) -> float:
        """One coordinate's value in unit terms, snapped to a face that it is within rounding of."""
        unit = float(self.to_unit(np.full(len(self.low), float(value)))[axis])
        return next((end for end in (0.0, 1.0) if abs(unit - end) <= self.rounding[axis]), unit)

    def unit_space(self, positions: Any) -> Array:
        """Positions (..., S) in unit space."""
        return (np.asarray(positions, float) - self.low[self.space]) / self.extent

    def embed(self, positions: Array) -> Array:
        """Whole points in the spec's units at these positions in unit space, with other coordinates mid-box."""
        unit = np.full((len(positions), len(self.low)), 0.5)
        unit[:, self.space] = positions
        return self.to_world(unit)


def normalised(vectors: Array) -> Array:
    """Unit vectors; NaN where there is no direction."""
    with np.errstate(all="ignore"):
        return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
