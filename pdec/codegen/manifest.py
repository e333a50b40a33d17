"""The manifest: all that the runtime needs to know of a problem beside its code, as plain data."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import sympy as sp

from pdec.codegen.notation import SpecText
from pdec.codegen.reads import Reads
from pdec.compiler.curves.steps import BOUNDED
from pdec.compiler.expressions.nodes import Along, dependencies, find, jets, rewrite
from pdec.compiler.mapping import CHOICES
from pdec.compiler.program import Block, PointSet, Program, Surface, Term
from pdec.language.spec import Coordinate, Field, Inferred, Place, Shape, Spread, extreme_sign

VERSION = 1
SUFFIX = ".manifest.json"

Entry = dict[str, Any]


def _present(**optional: Any) -> Entry:
    """The optional keys that say something."""
    return {key: value for key, value in optional.items() if value or (value == 0 and value is not False)}


def _by_name(places: Mapping[sp.Symbol, tuple[float, ...]]) -> Entry:
    return {axis.name: list(values) for axis, values in places.items()}


def manifest_key(manifest: Any) -> str:
    """A checksum, which ties a manifest's file to its module and shows whether it has been edited."""
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()[:16]


def manifest_text(manifest: Entry) -> str:
    return json.dumps({manifest_key(manifest): manifest}, indent=2) + "\n"


class Manifest:
    """`function` names the module's function of points for a mask or a level, given a name to start from."""

    def __init__(self, program: Program, reads: Reads, function: Callable[[sp.Basic, str], str]) -> None:
        self.program, self.spec, self.reads, self.function = program, program.spec, reads, function
        self.axes = list(program.bounds)
        self.names = [(self.spec.reference.names.get(x, x) if self.spec.reference else x).name for x in self.axes]
        self.fields = [field.name for field in self.spec.fields]
        self.values = {constant.symbol: constant.value for constant in self.spec.constants}

    def data(self) -> Entry:
        spec, structure = self.spec, self.program.structure
        source = Path(spec.source.name)
        expressions = [term.expression for block in self.program.blocks for term in block.terms]
        shaped = {"domain": self._shape(spec.domain), "domain_line": spec.domain.span.line}
        return {
            "version": VERSION,
            "name": source.stem,
            "source": {"name": source.name, "text": spec.source.text},
            "coordinates": [self._coordinate(coordinate) for coordinate in spec.coordinates],
            **_present(start=structure.start, marches=structure.marches, breaks=list(structure.breaks)),
            **_present(remembers=structure.remembers, needs_patches=[*map(list, structure.needs_patches)]),
            **_present(unstarted=dict(structure.unstarted), spread=[*map(self._spread, spec.spread)]),
            **_present(separate_members=structure.separate_members),
            **_present(jumps=_by_name(structure.jumps), kinks=_by_name(structure.kinks)),
            "fields": [self._field(field) for field in spec.fields],
            "features": [axis for axis, c in enumerate(spec.coordinates) for _ in range(1 + c.periodic)],
            "layout": self._layout(),
            **_present(inferred=[self._inferred(unknown) for unknown in spec.inferred], linear=structure.linear),
            **({} if spec.domain.kind == "box" else shaped),
            **_present(quadrature=self._quadrature(), interval=bool(find(Along, *expressions))),
            **_present(mapping=self._mapping()),
            "blocks": [self._block(block) for block in self.program.blocks],
            **_present(
                tables=[name for name, own in spec.tables.items() if not own.bounds], settings=dict(spec.settings)
            ),
            **_present(unknown_functions=[*self._functions()], experiments=[*map(dict, spec.experiments)]),
            **_present(experiment=spec.experiment or None),
        }

    def _number(self, constant: sp.Expr) -> float:
        return float(rewrite(constant, self.values.get))

    def _indices(self, axes: Any) -> list[int]:
        return [self.axes.index(axis) for axis in axes]

    def _coordinate(self, c: Coordinate) -> Entry:
        low, high = self.program.bounds[c.symbol]
        flags = _present(periodic=c.periodic, radial=c.radial, log=c.log) | self._mapped(c.symbol)
        return {"name": c.symbol.name, "kind": c.kind, "low": low, "high": high, "line": c.span.line, **flags}

    def _mapped(self, axis: sp.Symbol) -> Entry:
        """What a reference coordinate stands for, and the other coordinates that it takes to find it."""
        if (reference := self.spec.reference) is None or axis not in reference.names:
            return {}
        varying = dependencies(reference.physical[self.axes.index(axis)].expression) - {axis}
        follows = self._indices(other for other in self.axes if other in varying)
        unbounded = list(reference.unbounded.get(axis, ()))
        return {"physical": reference.names[axis].name, **_present(follows=follows, unbounded=unbounded)}

    def _mapping(self) -> Entry:
        if (reference := self.spec.reference) is None:
            return {}
        physical = sp.Tuple(*(own.expression for own in reference.physical))
        return {"fields": bool(jets(physical)), "inferred": physical.has(*(own.symbol for own in self.spec.inferred))}

    def _spread(self, source: Spread) -> list[Any]:
        return [source.line, [source.reaches.get(own.symbol, 0.0) for own in self.spec.coordinates]]

    def _field(self, field: Field) -> Entry:
        structure, reference = self.program.structure, self.program.spec.reference
        return {
            "name": field.name,
            "line": field.span.line,
            "axes": sorted(self._indices(field.coordinates)),
            "orders": list(structure.orders[field.name]),
            **_present(complex=field.complex, coefficient=field.name in structure.coefficients),
            **_present(prior=self._prior(field.name), factor=reference is not None and reference.factor == field.name),
        }

    def _inferred(self, unknown: Inferred) -> Entry:
        low, high = (bound if math.isfinite(bound) else None for bound in (unknown.low, unknown.high))
        return {
            "name": unknown.symbol.name,
            "guess": unknown.guess,
            "low": low,
            "high": high,
            "line": unknown.span.line,
            **_present(std=unknown.std),
        }

    def _functions(self) -> Iterator[Entry]:
        asked = {quantity.name for quantity in self.spec.deviations}
        for name, table in self.spec.tables.items():
            if table.bounds and name not in asked:
                entry = self._inferred(Inferred(sp.Symbol(name), table.values[0], *table.bounds, table.span))
                ranges = {"parameters": list(table.parameters), "ranges": [*map(list, table.knots)]}
                yield entry | ranges | _present(prior=self._prior(name))

    def _prior(self, name: str) -> Entry | None:
        """A field's mean is a formula, and has a block."""
        if (prior := self.spec.priors.get(name)) is None:
            return None
        mean = float(prior.mean) if prior.mean is not None and name in self.spec.tables else None
        return {"line": prior.span.line, **_present(mean=mean, std=prior.std, length=prior.length)}

    def _layout(self) -> Entry:
        ansatz, text = self.program.ansatz, SpecText(self.spec, as_net=True)
        outputs = self.program.outputs
        return {
            "outputs": [{"field": self.fields.index(o.field), "offset": o.offset, "scale": o.scale} for o in outputs],
            "reads": [[output, self._indices(jet.axes)] for jet, output in self.reads.columns.items()],
            **_present(
                ansatz={field: text(form) for field, form in ansatz.derived.items()},
                hard=list(ansatz.hard),
                lifted=sorted(map(self.fields.index, ansatz.derived)),
                given=sorted(map(self.fields.index, ansatz.given)),
                singular=sorted(map(self.fields.index, ansatz.singular)),
                gains=dict(ansatz.gains),
                nonlinear=ansatz.nonlinear,
            ),
            **_present(**{CHOICES: self.spec.reference and dict(self.spec.reference.choices)}),
            **_present(**{BOUNDED: any(table.curve == "bounded" for table in self.spec.tables.values())}),
        }

    def _quadrature(self) -> Entry:
        def line(points: PointSet) -> int:
            return next((place.shape.span.line for place in points.places if place.shape), self.spec.domain.span.line)

        return {
            name: {**self._region(points, name), "line": line(points), **_present(extreme=bool(extreme_sign(name)))}
            for name, points in self.program.extents.items()
        }

    def _block(self, block: Block) -> Entry:
        entry: Entry = {"name": block.name, "kind": block.kind, "line": block.terms[0].line, **_present(of=block.of)}
        if block.points:
            entry["region"] = self._region(block.points, block.name)
        if table := block.table:
            entry["table"] = {
                "path": table.path,
                "headings": {name: table.headings[name] for name in self.names if name in table.headings},
                "heading": table.headings[block.quantity],
                "noise": table.noise.get(block.quantity),
                **_present(sheet=table.sheet, keep=table.keep, moves=block.quantity in table.moving),
            }
        terms = [self._term(term, block) for term in block.terms]
        if block.kind in ("output", "deviation"):
            varying = dependencies(block.terms[0].expression)
            entry["free"] = self._indices(axis for axis in self.axes if axis in varying)
        return {**entry, "terms": terms}

    def _term(self, term: Term, block: Block) -> Entry:
        ansatz, condition = self.program.ansatz, block.kind == "condition"
        return {
            "name": term.name,
            "line": term.line,
            **({} if term.weight == 1 else {"weight": term.weight}),
            **_present(hard=condition and term.name in ansatz.hard, met=condition and term.name in ansatz.met),
            **({"of": term.of, "axis": self.axes.index(term.axis)} if term.of else {}),
        }

    def _region(self, points: PointSet, name: str) -> Entry:
        places = [self._place(place) for place in points.places]
        if points.surface and not points.surface.seam:
            places.append({"kind": "interface", "shape": self._surface(points.surface)})
        return {
            "free": self._indices(points.free),
            **_present(
                pins=[[self.axes.index(axis), self._number(value)] for axis, value in points.pins],
                on=places,
                where=None if points.where is None else self.function(points.where, f"{name}_mask"),
            ),
        }

    def _place(self, place: Place) -> Entry:
        entry: Entry = {"kind": place.kind}
        if place.value is not None:
            entry |= {"axis": self.axes.index(place.coordinate), "value": self._number(place.value)}
        if place.shape is not None:
            entry["shape"] = self._shape(place.shape)
        return entry if place.kind == "boundary" else {**entry, "text": place.text}

    def _surface(self, surface: Surface) -> Entry:
        if surface.shape:
            return self._shape(surface.shape)
        return {"kind": "halfspace", "normal": list(surface.normal), "offset": surface.offset}

    def _shape(self, shape: Shape) -> Entry:
        entry: Entry = {"kind": shape.kind}
        points = [list(point) for point in shape.points]
        match shape.kind:
            case "rect":
                entry |= {"low": points[0], "high": points[1]}
            case "ball":
                entry |= {"centre": points[0], "radius": shape.radius}
            case "polygon":
                entry["vertices"] = points
            case "implicit":
                entry["level"] = self.function(self.program.levels[shape.level], "level")
            case "mesh":
                entry["path"] = shape.path
        return {**entry, **_present(parts=[self._shape(part) for part in shape.parts])}
