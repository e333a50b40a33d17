"""Reading a closed triangle mesh into unit space."""

from pathlib import Path

import numpy as np

from pdec.errors import InputError, Span
from pdec.geometry.frame import Array, Frame

_STORED_PRECISION = 1e-6  # STL holds single precision, or about six digits of text


def read_mesh(path: Path, frame: Frame, span: Span | None) -> Array:
    """The corners of its triangles, (F, 3, 3)."""
    try:
        import trimesh
    except ImportError:
        hint = "install it with `pip install trimesh`, or install pdec with its `mesh` extra"
        raise InputError("`mesh` needs the trimesh library, which is not installed", span, hint) from None
    if not path.is_file():
        raise InputError(f"the mesh file `{path}` does not exist", span, "its path is relative to the spec")
    try:
        # Unprocessed, since trimesh would merge vertices by an absolute tolerance, and parts may be microns across.
        stored = trimesh.load_mesh(path, process=False)
    except Exception as error:  # each format's reader fails in its own way
        raise InputError(f"`{path}` cannot be read as a mesh", span, "save it as an STL file") from error
    if not len(stored.faces) or not np.isfinite(stored.vertices).all():
        raise InputError(f"`{path}` holds no usable triangles", span, "save the part as an STL file")
    mesh = trimesh.Trimesh(_in_unit_space(np.asarray(stored.vertices), frame), stored.faces)
    mesh.update_faces((mesh.faces != np.roll(mesh.faces, 1, axis=1)).all(axis=1))
    if (np.bincount(mesh.edges_unique_inverse) % 2).any():
        hint = "close its holes in a CAD or mesh repair program, and export it as a solid"
        raise InputError(f"the mesh `{path}` is not watertight, so it has no inside", span, hint)
    return np.asarray(mesh.triangles)


def _in_unit_space(vertices: Array, frame: Frame) -> Array:
    """Undo the file's rounding, so that a face drawn at 0.1 lies on the plane that a spec calls 0.1."""
    values, index = np.unique(vertices, return_inverse=True)
    if (values.astype(np.float32) == values).all():
        vertices = values.astype(np.float32).astype(str).astype(float)[index].reshape(vertices.shape)
    unit = frame.unit_space(vertices)
    slack = np.minimum(_STORED_PRECISION * np.maximum(abs(vertices) / frame.extent, 1), 1e-3)
    return np.where(abs(abs(unit - 0.5) - 0.5) <= slack, unit.round(), unit)
