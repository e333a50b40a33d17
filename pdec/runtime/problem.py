"""A generated module's manifest as typed records, read once.

docs/generated-module.md says what each key means. Coordinates, fields and outputs are numbered from 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

from pdec.errors import InputError, Source

VERSION = 1

Entry = Mapping[str, Any]
_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Coordinate:
    name: str
    kind: str  # space, time or vary
    low: float
    high: float
    line: int
    periodic: bool = False
    radial: bool = False
    log: bool = False
    physical: str = ""  # the name of the spec's coordinate, if this is the reference one for it
    unbounded: tuple[bool, ...] = (False, False)  # which of its ends stand for infinity


@dataclass(frozen=True)
class Belief:
    """What a `prior` states. A field's mean is a block."""

    line: int
    mean: float | None = None
    std: float | None = None
    length: float | None = None


@dataclass(frozen=True)
class Field:
    name: str
    line: int
    axes: tuple[int, ...]
    orders: tuple[int, ...]  # the highest pure derivative by each coordinate
    complex: bool = False
    coefficient: bool = False  # only readings fix it
    prior: Belief | None = None
    factor: bool = False  # what is trained is its factor on a power of time


@dataclass(frozen=True)
class Output:
    """One real output of a network: a field, or its part in one region, or the real or imaginary part of that."""

    field: int
    offset: float
    scale: float


@dataclass(frozen=True)
class Layout:
    outputs: tuple[Output, ...]
    reads: tuple[tuple[int, tuple[int, ...]], ...]
    hard: tuple[str, ...] = ()
    lifted: tuple[int, ...] = ()
    given: tuple[int, ...] = ()
    singular: tuple[int, ...] = ()  # the fields to which the ansatz adds a singular part
    nonlinear: bool = False


@dataclass(frozen=True)
class Inferred:
    name: str
    guess: float
    low: float | None
    high: float | None
    line: int
    std: float | None = None  # of a Gaussian prior about the guess


@dataclass(frozen=True)
class Function(Inferred):
    """An unknown function, with a range for each of its arguments."""

    parameters: tuple[str, ...] = ()
    ranges: tuple[tuple[float, float], ...] = ()
    prior: Belief | None = None


@dataclass(frozen=True)
class Region:
    """Where a block holds. `description` is the form that `geometry.Domain` reads."""

    description: Entry
    free: tuple[int, ...]
    pins: Mapping[int, float]
    on: tuple[Entry, ...] = ()
    where: str | None = None


@dataclass(frozen=True)
class Term:
    name: str
    line: int
    weight: float = 1.0
    hard: bool = False  # the derived ansatz meets it
    met: bool = False  # the spec's own ansatz meets it
    of: str | None = None  # a gradient term's equation
    axis: int | None = None


@dataclass(frozen=True)
class Block:
    """Terms that share their points."""

    name: str
    kind: str
    line: int
    terms: tuple[Term, ...]
    region: Region | None = None
    of: str | None = None  # a gradient block's equation block
    noise: float | None = None  # of readings
    heading: str = ""
    keep: bool = False  # none of them is an outlier
    moves: bool = False  # they are taken at an inferred place


@dataclass(frozen=True)
class Manifest:
    source: Source
    coordinates: tuple[Coordinate, ...]
    fields: tuple[Field, ...]
    features: tuple[int, ...]
    layout: Layout
    blocks: tuple[Block, ...]
    inferred: tuple[Inferred, ...] = ()
    start: float | None = None
    marches: bool = False
    remembers: str = ""  # "delay" or "caputo": it marches, if each slab can read the ones before it
    needs_patches: tuple[tuple[str, int], ...] = ()  # each with its line
    unstarted: Mapping[str, int] = field(default_factory=dict)  # by field: the derivative that lacks a condition
    spread: tuple[tuple[int, tuple[float, ...]], ...] = ()  # each Gaussian's line, and its reach along each coordinate
    separate_members: bool = False
    mapping: Mapping[str, bool] = field(default_factory=dict)  # whether the domain depends on "fields", on "inferred"
    breaks: tuple[float, ...] = ()
    jumps: Mapping[str, Sequence[float]] = field(default_factory=dict)  # by the coordinate's name
    kinks: Mapping[str, Sequence[float]] = field(default_factory=dict)
    linear: bool = False
    quadrature: Mapping[str, Entry] = field(default_factory=dict)
    interval: bool = False
    tables: tuple[str, ...] = ()
    unknown_functions: tuple[Function, ...] = ()
    experiments: tuple[Mapping[str, float], ...] = ()  # the constants of each; this module is of one
    experiment: int = 0

    @cached_property
    def time(self) -> int | None:
        return next((axis for axis, c in enumerate(self.coordinates) if c.kind == "time"), None)

    @cached_property
    def space(self) -> tuple[int, ...]:
        return tuple(axis for axis, c in enumerate(self.coordinates) if c.kind == "space")

    def of_kind(self, *kinds: str) -> list[Block]:
        return [block for block in self.blocks if block.kind in kinds]

    def block(self, name: str) -> Block:
        return next(block for block in self.blocks if block.name == name)

    def outputs_of(self, field: int) -> list[Output]:
        return [output for output in self.layout.outputs if output.field == field]


def read_manifest(entry: Entry) -> Manifest:
    if entry["version"] != VERSION:
        raise InputError("this module was generated by another version of pdec", hint="compile its spec again")
    layout = entry["layout"]
    return _record(
        Manifest,
        entry,
        source=Source(**entry["source"]),
        coordinates=[_record(Coordinate, item) for item in entry["coordinates"]],
        fields=[_believed(Field, item) for item in entry["fields"]],
        unknown_functions=[_believed(Function, item) for item in entry.get("unknown_functions", ())],
        layout=_record(Layout, layout, outputs=[_record(Output, item) for item in layout["outputs"]]),
        blocks=[_block(item) for item in entry["blocks"]],
        inferred=[_record(Inferred, item) for item in entry.get("inferred", ())],
    )


def read_region(entry: Entry) -> Region:
    return _record(Region, entry, description=entry, pins=dict(entry.get("pins", ())))


def _block(entry: Entry) -> Block:
    terms = [_record(Term, item) for item in entry["terms"]]
    region = read_region(entry["region"]) if "region" in entry else None
    return _record(Block, {**entry.get("table", {}), **entry}, terms=terms, region=region)


def _believed(kind: type[_Record], entry: Entry) -> _Record:
    return _record(kind, entry, prior=_record(Belief, entry["prior"]) if "prior" in entry else None)


def _record(kind: type[_Record], entry: Entry, **read: Any) -> _Record:
    """The record with those of the entry's keys that it has a field for."""
    given = {**entry, **read}
    names = [item.name for item in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: _frozen(given[name]) for name in names if name in given})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
