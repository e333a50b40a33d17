"""A checked spec: what the language hands to the compiler."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import sympy as sp
from sympy.logic.boolalg import Boolean

from pdec.errors import Diagnostic, Source, Span


@dataclass(frozen=True)
class Coordinate:
    """Bounds are exact expressions. Those of space may be infinite, and may hold other coordinates and unknowns."""

    symbol: sp.Symbol
    kind: Literal["space", "time", "vary"]
    low: sp.Expr
    high: sp.Expr
    span: Span
    periodic: bool = False
    radial: bool = False  # a distance from an axis or, if it is also `spherical`, from a point
    spherical: bool = False
    log: bool = False


@dataclass(frozen=True)
class Field:
    name: str
    coordinates: tuple[sp.Symbol, ...]  # in the order of its own arguments
    span: Span
    complex: bool = False


@dataclass(frozen=True)
class Constant:
    symbol: sp.Symbol
    definition: sp.Expr  # in terms of earlier constants
    value: sp.Expr  # a finite number, free of symbols
    span: Span


@dataclass(frozen=True)
class Inferred:
    symbol: sp.Symbol
    guess: float
    low: float
    high: float
    span: Span
    std: float | None = None  # of a Gaussian prior about the guess


@dataclass(frozen=True)
class Prior:
    """Of a field or an unknown function. None leaves the choice to the readings."""

    mean: sp.Expr | None
    std: float | None
    length: float | None
    span: Span


@dataclass(frozen=True)
class Shape:
    """A solid in the space coordinates.

    `points` holds a rect's two corners, a ball's centre, a polygon's vertices. An implicit shape is where `level` is
    negative. Union, difference and intersection have two `parts`. A shape that varies has `formulas` in place of its
    points, and a ball's radius is then a last row of them.
    """

    kind: Literal["box", "rect", "ball", "polygon", "implicit", "mesh", "union", "difference", "intersection"]
    span: Span
    points: tuple[tuple[float, ...], ...] = ()
    radius: float = 0.0
    level: sp.Expr | None = None
    path: str = ""
    parts: tuple[Shape, ...] = ()
    formulas: tuple[tuple[sp.Expr, ...], ...] = ()


@dataclass(frozen=True)
class Place:
    """Part of the domain's boundary: all of it, what lies in the plane `coordinate = value`, or on a shape."""

    kind: Literal["boundary", "face", "shape"]
    text: str
    coordinate: sp.Symbol | None = None
    value: sp.Expr | None = None
    shape: Shape | None = None


@dataclass(frozen=True)
class Region:
    """Where an equation holds: the domain, or else `places`, cut down by `pins` and `where`.

    A coordinate that is pinned to two values, as in `u(0, t) = u(1, t)`, has the first of them here.
    """

    pins: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    places: tuple[Place, ...] = ()
    where: Boolean | None = None


def extreme_sign(extent: str) -> int:
    """1 or -1 if an "integral" over this extent stands for the largest or the least value of its integrand; else 0."""
    return {"max": 1, "min": -1}.get(extent.rstrip("0123456789"), 0)


@dataclass(frozen=True)
class Equation:
    """One scalar equation: one component of one link of a chain. Its residual is left minus right."""

    name: str  # unique: the label or `pde`, `condition`, numbered where there are several
    left: sp.Expr
    right: sp.Expr
    region: Region
    free: tuple[sp.Symbol, ...]  # the unpinned coordinates that the residual depends on
    interior: bool  # no pins, no places, and some free space or time coordinate
    weight: float
    text: str  # the statement as written, on one line
    span: Span


@dataclass(frozen=True)
class Spread:
    """A source that has become a narrow `gaussian`. It `reaches` so far from its place along each coordinate."""

    line: int
    reaches: Mapping[sp.Symbol, float]
    gaussian: sp.Expr
    broad: sp.Expr  # the same total, so wide that scattered points show its size


@dataclass(frozen=True)
class SourceTerm:
    """The term `strength * delta(x - places[x]) * ...` on the right of an equation, which itself holds no `delta`.

    The `singular` part of a `field`, a lowered expression, may take it up. If none does, the flux jumps by it.
    """

    equation: Equation
    places: Mapping[sp.Symbol, sp.Expr]
    strength: sp.Expr
    field: str = ""
    singular: sp.Expr = sp.S.Zero


@dataclass(frozen=True)
class Quantity:
    """A named expression: something measured, known, guessed or asked for."""

    name: str
    expression: sp.Expr
    span: Span


@dataclass(frozen=True)
class Measurements:
    """A `data` or `reference` table. Its cells are read when they are needed."""

    path: str  # as written, relative to the spec
    headings: Mapping[str, str]  # each coordinate and quantity that the table has, to its heading in the file
    quantities: tuple[Quantity, ...]
    noise: Mapping[str, float]  # by quantity
    span: Span
    sheet: str | None = None  # of a spreadsheet
    keep: bool = False  # no reading is an outlier
    moving: frozenset[str] = frozenset()  # the quantities that are measured at an inferred place


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a `table(...)` function, which lie on a grid."""

    path: str
    parameters: tuple[str, ...]
    knots: tuple[tuple[float, ...], ...]  # each argument's values, in increasing order
    values: tuple[float, ...]  # at each point of the grid; the last argument varies fastest
    curve: str  # "linear", "steps", "cubic", or the default "bounded"
    span: Span
    bounds: tuple[float, float] | None = None  # of a function that a fit gives; the rows then hold its guess

    def width(self, index: int) -> float:
        return self.knots[index][-1] - self.knots[index][0]

    def reach(self, index: int) -> tuple[float, float]:
        """The range of an argument within which the table says what the function is. The last step has no end."""
        return self.knots[index][0], math.inf if self.curve == "steps" else self.knots[index][-1]

    def range_text(self, index: int) -> str:
        first, last = self.reach(index)
        name = f"{self.parameters[index]} = " * (len(self.knots) > 1)
        return f"from {name}{first:g} " + (f"to {last:g}" if math.isfinite(last) else "upwards")


@dataclass(frozen=True)
class Reference:
    """What the compiler adds to a spec that it has restated on a fixed, bounded domain. Its expressions are lowered."""

    names: Mapping[sp.Symbol, sp.Symbol]  # each reference coordinate, to the physical one that it stands for
    physical: tuple[Quantity, ...]  # those physical coordinates
    inverse: tuple[Quantity, ...]  # the reference coordinates, of points that hold the physical ones
    slopes: tuple[Quantity, ...]  # the Jacobian of `inverse`, row by row, if that only starts Newton's method
    fields: tuple[Quantity, ...]  # those that are not what is trained, but made of it
    volume: sp.Expr  # physical over reference, which is positive where the mapping is one to one
    unbounded: Mapping[sp.Symbol, tuple[bool, bool]]  # which ends of a reference coordinate stand for infinity
    grows: bool  # from zero thickness, so that time has a start although no condition holds there
    factor: str | None  # the end that grows, of which the factor on a power of time is trained
    choices: Mapping[str, float]  # the numbers that were chosen, which a stored run keeps


@dataclass(frozen=True)
class Spec:
    source: Source
    folder: Path  # what the spec's paths are relative to
    stand_ins: Mapping[str, bytes]  # by path: CSV text that is read in place of that file
    title: str  # the opening comment, or empty
    coordinates: tuple[Coordinate, ...]  # in the order declared
    fields: tuple[Field, ...]
    constants: tuple[Constant, ...]  # each after those that it uses
    inferred: tuple[Inferred, ...]
    domain: Shape
    shapes: Mapping[str, Shape]  # named ones, and those that `Inside` refers to
    extents: Mapping[str, Region]  # of the integrals over space
    tables: Mapping[str, Table]
    equations: tuple[Equation, ...]
    data: tuple[Measurements, ...]
    references: tuple[Measurements, ...]
    exact: tuple[Quantity, ...]  # of fields and inferred constants
    guesses: tuple[Quantity, ...]
    ansatz: tuple[Quantity, ...]  # by field; `Symbol("net")`, real unless the field is complex, is the network's output
    outputs: tuple[Quantity, ...]  # the expressions asked for beside the spec, named by their text
    settings: Mapping[str, Any]
    consulted: frozenset[sp.Symbol]  # the constants whose values, not names, are in the above, as in a shape
    origins: Mapping[sp.Basic, Span]  # the declaration in which each expression was first built, for messages
    warnings: tuple[Diagnostic, ...]
    priors: Mapping[str, Prior] = field(default_factory=dict)
    experiments: tuple[Mapping[str, float], ...] = ()  # the constants of each; `data` and the above are of one
    experiment: int = 0
    deviations: tuple[Quantity, ...] = ()  # what the outputs take `std` of, each named as its entry in `tables`
    # The compiler's first passes take these out of the equations.
    histories: Mapping[str, sp.Expr] = field(default_factory=dict)  # by field: its values before the start
    sources: tuple[SourceTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    reference: Reference | None = None
