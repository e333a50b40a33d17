"""Nested dicts and lists of numbers, text and arrays, kept in one `.npz` file with no pickle."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

_OUTLINE = "tree.json"
_ARRAY = "$array"


def write_tree(path: Path, tree: Any) -> None:
    """The arrays become members of the archive, and the rest one JSON member that names them."""
    arrays: dict[str, Any] = {}

    def set_aside(leaf: np.ndarray | np.generic) -> Any:
        if isinstance(leaf, np.generic):
            return leaf.item()
        name = str(len(arrays))
        arrays[name] = leaf
        return {_ARRAY: name}

    outline = json.dumps(tree, default=set_aside)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(_OUTLINE, outline)
        add_arrays(archive, arrays)


def add_arrays(archive: zipfile.ZipFile, arrays: dict[str, np.ndarray]) -> None:
    """As `numpy.savez` does, which cannot take an array called `file`."""
    for name, array in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)


def read_tree(path: Path) -> Any:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return json.loads(
            bytes(archive[_OUTLINE]), object_hook=lambda node: archive[node[_ARRAY]] if _ARRAY in node else node
        )


def strict_json(tree: Any) -> bytes:
    """JSON that any parser accepts: a number that is not finite becomes null."""
    return (json.dumps(_finite(tree), indent=2, allow_nan=False) + "\n").encode()


def _finite(tree: Any) -> Any:
    if isinstance(tree, np.ndarray | np.generic):
        tree = tree.tolist()
    if isinstance(tree, dict):
        return {key: _finite(value) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [_finite(value) for value in tree]
    return None if isinstance(tree, float) and not math.isfinite(tree) else tree
