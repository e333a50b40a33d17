"""A `Program` as a Python module: its mathematics, then the plumbing in templates/."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import sympy as sp

from pdec.codegen import functions
from pdec.codegen.constants import constant_parts, refusals
from pdec.codegen.formatting import Code, data, docstring, literal
from pdec.codegen.losses import block_tables, loss_lines, residual_lines
from pdec.codegen.manifest import SUFFIX, Manifest, manifest_key, manifest_text
from pdec.codegen.network import network_parts
from pdec.codegen.reads import Reads, reads_of
from pdec.codegen.scope import ModuleScope
from pdec.codegen.templating import template
from pdec.compiler.curves.grids import GridSpline, grid_spline
from pdec.compiler.curves.splines import spline_pieces
from pdec.compiler.expressions.nodes import Jet, NormalPart
from pdec.compiler.program import Program

_AMBIGUOUS = {"I", "l", "O"}  # to ruff
_MOST_LETTERS = 16  # fit on a line

_MOST_LISTED = 1000  # pieces of a table's curve that are written as a list


def generate(program: Program) -> str:
    """The source of a module that is run from memory, and so holds its manifest."""
    return _module(program, ".", embedded=True)[0]


def generate_files(program: Program, folder: str) -> tuple[str, str]:
    """The texts of a module and of the manifest beside it. `folder` leads from them to the spec and its data."""
    source, manifest = _module(program, folder, embedded=False)
    return source, manifest_text(manifest)


def _module(program: Program, folder: str, embedded: bool) -> tuple[str, dict[str, Any]]:
    scope, reads = ModuleScope(program), reads_of(program)
    of_points: dict[sp.Basic, str] = {}

    def point_function(expression: sp.Basic, wanted: str) -> str:
        return of_points.setdefault(expression, scope.globals(("of points", expression), wanted))

    manifest = Manifest(program, reads, point_function).data()
    callables = {block.name: functions.block_callable(scope, block) for block in program.blocks}
    constants = constant_parts(scope)
    mathematics = [functions.block_lines(scope, block) for block in program.blocks]
    mathematics += _ansatz_functions(scope, reads)
    mathematics += [functions.point_function_lines(scope, name, form) for form, name in of_points.items()]
    network = network_parts(scope, reads, manifest)
    interior, losses = residual_lines(scope, manifest), loss_lines(scope)
    numbers = [*refusals(scope), *_numbers(scope)]
    plumbing = _plumbing(scope, reads, manifest, bool(of_points))
    tables = [
        *_facts(scope, manifest, plumbing["uses"]),
        *block_tables(program, callables),
        *(data("FUNCTIONS = ", {name: Code(name) for name in of_points.values()}) if of_points else []),
        *data("WEIGHTS = ", dict(program.weights)),
        *(data("MANIFEST = ", manifest) if embedded else _manifest_beside(manifest)),
    ]
    source = template("module.py.jinja").render(
        docstring="\n".join(docstring(program.spec.title or Path(program.spec.source.name).name)),
        embedded=embedded,
        interior="\n".join(interior),
        losses="\n".join(losses),
        mathematics=_joined(mathematics, 2),
        tables=_joined([*numbers, tables], 1),
        folder=literal(folder) if folder != "." else "",
        **constants,
        **network,
        **plumbing,
    )
    return source + "\n", manifest


def _joined(sections: Iterable[list[str]], blank_lines: int) -> str:
    return ("\n" * (blank_lines + 1)).join("\n".join(lines) for lines in sections)


def _manifest_beside(manifest: dict[str, Any]) -> list[str]:
    """It is None if the file is missing, or belongs to another module."""
    return [
        f'_FILE = Path(__file__).with_suffix("{SUFFIX}")  # only pdec needs it',
        f'MANIFEST = json.loads(_FILE.read_bytes()).get("{manifest_key(manifest)}") if _FILE.exists() else None',
    ]


def _facts(scope: ModuleScope, manifest: dict[str, Any], uses: set[str]) -> Iterator[str]:
    """What the plumbing reads, so that it works without the manifest."""
    bounds, fields = scope.program.bounds, manifest["fields"]
    inputs = [[i for i, axis in enumerate(manifest["features"]) if axis in field["axes"]] for field in fields]
    inferred = {
        entry["name"]: [entry[key] for key in ("guess", "low", "high")] for entry in manifest.get("inferred", ())
    }
    facts = [
        ("COORDINATES", {"at"}, [scope.attribute(axis) for axis in bounds]),
        ("SPACE", {"side", "over", "newton"}, [list(bounds).index(axis) for axis in scope.space]),
        ("BOX", {"side", "box_rule", "newton"}, [bounds[axis] for axis in scope.space]),
        ("FIELDS", {"several_fields"}, [field["name"] for field in fields]),
        ("INPUTS", {"several_fields"}, inputs),
        ("READS", {"derived_reads"}, manifest["layout"]["reads"]),
        ("INFERRED", {"inferred"}, inferred),
        (
            "GUESSES",
            {"unknown"},
            {name: own.values[0] for name, own in scope.program.spec.tables.items() if own.bounds},
        ),
    ]
    for name, readers, value in facts:
        if readers & uses:
            yield from data(f"{name} = ", value)


def _ansatz_functions(scope: ModuleScope, reads: Reads) -> list[list[str]]:
    program = scope.program
    built_in = {*program.ansatz.hard, *program.ansatz.met}
    lines = sorted({term.line for term in program.terms("condition") if term.name in built_in})
    plain = "The fields, from the network's outputs"
    listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
    summary = f"{plain}. Conditions from {listed} are built in." if lines else f"{plain}."
    sections = [functions.ansatz_lines(scope, reads, "ansatz", reads.hard, summary)]
    if program.ansatz.derived and not reads.are_plain(reads.soft):
        summary = "The fields for `Problem(hard=False)`, which leaves to the loss what pdec built in above."
        sections.append(functions.ansatz_lines(scope, reads, "soft_ansatz", reads.soft, summary))
    return sections


def _spline_lines(name: str, pieces: list[list[float]]) -> list[str]:
    """Those of a long table are text, as a grid's are."""
    if len(pieces) <= _MOST_LISTED:
        return data(f"{name} = Spline(", pieces, ")")
    head = f'{name} = Spline([[float(number) for number in piece.split()] for piece in """'
    return [head, *(" ".join(map(repr, piece)) for piece in pieces), '""".strip().splitlines()])']


def _grid_lines(name: str, grid: GridSpline) -> list[str]:
    """The coefficients are text, since Python takes a kilobyte to compile each number in a list."""
    *knots, last = data(f"{name} = GridSpline({grid.degree}, ", [along.tolist() for along in grid.knots], ', """')
    numbers = [repr(number) for number in grid.coefficients.ravel().tolist()]
    return [*knots, last, *("    " + " ".join(numbers[at : at + 4]) for at in range(0, len(numbers), 4)), '""")']


def _numbers(scope: ModuleScope) -> Iterator[list[str]]:
    """The numbers behind the tables, polygons and meshes that the mathematics uses."""
    for name, table in scope.program.spec.tables.items():
        if f"table {name}" in scope.used and len(table.knots) > 1:
            scope.used.add("grid")
            yield _grid_lines(scope.tables[name], grid_spline(table))
        elif f"table {name}" in scope.used:
            scope.used.add("spline")
            yield _spline_lines(scope.tables[name], spline_pieces(table).tolist())
    for name, facets in scope.program.facets.items():
        if f"facets {name}" in scope.used:
            scope.used.add("edges" if facets.shape[1] == 2 else "triangles")
            yield data(f"{scope.outlines[name]} = ", facets.tolist())


def _plumbing(scope: ModuleScope, reads: Reads, manifest: dict[str, Any], has_functions: bool) -> dict[str, Any]:
    """What the templates need to know in order to leave out all that this problem does not use."""
    program, spec = scope.program, scope.program.spec
    letters, reference = _letters(scope), spec.reference
    whole_box = [name for name, points in program.extents.items() if not points.places and points.where is None]
    flags = {
        "inferred": spec.inferred or "unknown" in scope.used,
        "normals": "side" in scope.used or any(isinstance(node, NormalPart) for node in scope.attributes.given),
        "quadrature": scope.used & {"along", "over"},
        "constant": scope.used & {"constant", "at", "along"},
        "moves": scope.used & {"at", "along", "over", "side"}
        or reference
        and (reference.unbounded or reference.slopes),
        "mapping": reference,
        "unbounded": reference and reference.unbounded,
        "newton": reference and reference.slopes,
        "whole": reference and reference.fields,
        "box_rule": "over" in scope.used and whole_box and spec.domain.kind == "box",
        "complex": any(field.complex for field in spec.fields),
        "derived_reads": len(reads.columns) > len(program.outputs),
        "several_fields": len(spec.fields) > 1,
        "uneven_fields": any(len(field.coordinates) < len(spec.coordinates) for field in spec.fields),
        "functions": has_functions,
        "time": scope.time is not None and not any(c.periodic for c in spec.coordinates if c.kind == "time"),
        "ambiguous": _AMBIGUOUS & scope.every_name(),
    }
    return {
        "uses": scope.used | {flag for flag, holds in flags.items() if holds},
        "attributes": "\n".join(f"    {line}" for line in _attributes(scope, bool(letters))),
        "letters": letters,
        "letter_list": literal(list(letters)),
        "field": spec.fields[0].name,
        "field_names": literal([field.name for field in spec.fields]),
        "real": [index for index, field in enumerate(spec.fields) if not field.complex],
        "whole_box": literal(whole_box),
        "dimension": len(program.bounds),
        "time_bounds": tuple(program.bounds.get(scope.time, ())),
        "inputs": len(manifest["features"]),
        "outputs": len(program.outputs),
    }


def _letters(scope: ModuleScope) -> str:
    """The coordinates, if each is one letter and `Derivatives` can tell every derivative from its name."""
    names = [scope.attribute(axis) for axis in scope.program.bounds]
    fields = [field.name for field in scope.program.spec.fields]
    spelled = all(
        name == "_".join([node.field, "".join(map(scope.attribute, node.axes))]).rstrip("_")
        for node, name in scope.attributes.given.items()
        if isinstance(node, Jet)
    )
    short = len(names) <= _MOST_LETTERS and all(len(name) == 1 for name in names)
    return "".join(names) if spelled and short and all(name.isalnum() for name in fields) else ""


def _attributes(scope: ModuleScope, by_name: bool) -> list[str]:
    """The lines of `Derivatives` that offer what the mathematics reads, and what it cannot tell `by_name`."""
    axes, fields = list(scope.program.bounds), [field.name for field in scope.program.spec.fields]
    guesses = {unknown.symbol: unknown.guess for unknown in scope.program.spec.inferred}
    ranked: list[tuple[tuple[int, ...], str, str]] = []
    for node, name in scope.attributes.given.items():
        if by_name and (isinstance(node, Jet) or node in axes):
            continue
        if isinstance(node, Jet):
            indices = [fields.index(node.field), *map(axes.index, node.axes)]
            ranked.append(((1, indices[0], len(indices), *indices), name, f"derivative({literal(indices)[1:-1]})"))
        elif isinstance(node, NormalPart):
            ranked.append(((2, index := scope.space.index(node.args[0])), name, f"normals[..., {index}]"))
        elif node in axes:
            ranked.append(((0, axes.index(node)), name, f"points[..., {axes.index(node)}]"))
        elif node in guesses:
            ranked.append(((3,), name, f"_inferred({literal(str(node))}, {guesses[node]!r})"))
    return [f"{name} = property(lambda d: d.{code})" for _, name, code in sorted(ranked)]
