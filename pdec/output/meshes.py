"""Values on the part of a grid that lies in the domain, as a VTK mesh."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

import numpy as np

from pdec.errors import InputError
from pdec.output.extras import export_library

_SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
# By dimension: the kind of cell, and its corners in VTK's order.
_CELLS: dict[int, tuple[str, list[tuple[int, ...]]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", [*_SQUARE]),
    3: ("hexahedron", [(*corner, level) for level in (0, 1) for corner in _SQUARE]),
}


def write_mesh(path: Path, inside: np.ndarray, points: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
    """`inside` has the grid's shape; `points` and `values` have a row for each node that it marks."""
    meshio = export_library("meshio")
    kind, corners = _CELLS[inside.ndim]
    cells = _whole_cells(inside, corners)
    if not len(cells):
        raise InputError("no cell of this grid lies in the domain", hint="take a finer --grid")
    mesh = meshio.Mesh(
        np.pad(points, [(0, 0), (0, 3 - inside.ndim)]),
        [(kind, cells)],
        point_data={_as_name(name, path): column for name, column in values.items()},
    )
    mesh.write(path)


def _whole_cells(inside: np.ndarray, corners: list[tuple[int, ...]]) -> np.ndarray:
    numbers = np.where(inside, inside.cumsum().reshape(inside.shape) - 1, -1)
    shifts = (tuple(slice(1, None) if step else slice(-1) for step in corner) for corner in corners)
    cells = np.stack([numbers[shift].ravel() for shift in shifts], axis=1)
    return cells[(cells >= 0).all(axis=1)]


def _as_name(name: str, path: Path) -> str:
    """meshio writes a name as it stands, so it is escaped here as each format's readers expect."""
    if path.suffix.lower() == ".vtk":
        return quote(name, safe="()[],*/+^")
    return escape(name, {'"': "&quot;"}).encode("ascii", "xmlcharrefreplace").decode()
