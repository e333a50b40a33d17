"""The tables that a spec names, and the functions that `table(...)` makes of them."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import pairwise
from typing import TYPE_CHECKING

from sympy.core.symbol import Str

from pdec.errors import InputError
from pdec.language.nodes import TableValue
from pdec.language.spec import Table
from pdec.language.syntax import Call, Declaration, Node, Text
from pdec.language.tensors import Tensor, scalar

if TYPE_CHECKING:
    from pdec.language.scope import Scope
    from pdec.tables import DataTable


def open_table(scope: Scope, path: Text, wanted: Collection[str]) -> DataTable:
    from pdec.tables import read_table  # slow to import, and most specs name no table

    with path.blamed():
        return read_table(scope.context.folder / path.value, wanted, path.span)


def missing_column(table: DataTable, path: Text, heading: str, blamed: Node, advice: str = "") -> InputError:
    columns = ", ".join(f'"{other}"' for other in table.headings)
    return blamed.error(f"`{path.value}` has no column `{heading}`", f"its columns are {columns}{advice}")


def table_value(scope: Scope, declaration: Declaration, node: Call) -> Tensor:
    """The body of `let k(T) = table("k.csv")`, in a scope that has the argument."""
    read_knots(scope, declaration, node)
    argument = scope.scalar(declaration.parameters[0])
    if scope.context.facts(argument).complex:
        raise InputError(f"`{declaration.name}` takes real values, and this one is complex")
    return scalar(scope.context.algebra.checked(TableValue(Str(declaration.name), argument)))


def read_knots(scope: Scope, declaration: Declaration, node: Call) -> None:
    tables, name = scope.context.tables, declaration.name
    if name in tables:
        return
    match node.arguments, declaration.parameters:
        case (Text() as path,), (parameter,) if not (node.places or node.where):
            tables[name] = _knots(scope, path, parameter.name, name)
        case _:
            raise node.error("a table is a function of one argument", f'write `let {name}(T) = table("file.csv")`')


def _knots(scope: Scope, path: Text, argument: str, value: str) -> Table:
    table = open_table(scope, path, (argument, value))
    headings = [table.find(argument), table.find(value)]
    for name, heading in zip((argument, value), headings, strict=True):
        if heading is None or headings[0] == headings[1] and heading != name:
            raise missing_column(table, path, name, path)
    arguments, values = (table.column(str(heading)).tolist() for heading in headings)
    rows = [row for row, entry in enumerate(values) if not math.isnan(entry)]
    for row in rows:
        if math.isnan(arguments[row]):
            raise InputError(f"this row has a value of `{value}`, but none of `{argument}`", table.span(row))
    rows.sort(key=arguments.__getitem__)
    for first, second in pairwise(rows):
        if arguments[first] == arguments[second] and values[first] != values[second]:
            raise InputError(f"`{value}` has two values at {argument} = {arguments[first]:g}", table.span(second))
    knots = {arguments[row]: values[row] for row in rows}
    if len(knots) < 2:
        raise path.error(f"a table needs at least 2 rows, and `{path.value}` has {len(knots)}")
    return Table(path.value, tuple(knots), tuple(knots.values()), path.span)
