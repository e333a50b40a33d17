"""Whether the boundary has conditions enough.

The gain misses a freedom that the network can hardly represent, such as log r about a hole with no condition on it.
So conditions are counted too: each field that is of second order across the boundary needs one there. The count is by
measure, so two conditions on one face, or one inside, make up for none on another.
"""

import numpy as np
import torch
from torch import Tensor

from pdec.errors import InputError
from pdec.runtime.freedom import Freedom
from pdec.runtime.model import Model
from pdec.runtime.rows import Block, Points, PointSet, gradients
from pdec.runtime.scene import Scene

_POINTS = 400
_DEGENERATE = 1e-4  # the highest derivative's share of its equation, below which it asks for no condition
_SHORT = 0.005  # share of the boundary


def uncovered(scene: Scene, model: Model, rng: np.random.Generator) -> Freedom:
    if not _countable(scene):
        return Freedom()
    try:
        boundary = scene.region({"free": list(range(len(scene.low))), "on": [{"kind": "boundary"}]}, 1)
    except InputError:  # periodic in every direction
        return Freedom()
    points = scene.draw(boundary, _POINTS, rng, 0.0)
    symbols = torch.cat([_symbols(scene, model, block, points) for block in scene.of_kind("equation")], 1)
    ranks = torch.linalg.matrix_rank(symbols.nan_to_num(0, 0, 0), atol=_DEGENERATE)
    needed = boundary.measure * float(ranks.to(points.weights) @ points.weights)
    if _supplied(scene, boundary.dimension) >= needed - _SHORT * boundary.measure:
        return Freedom()
    return Freedom(symbols.nan_to_num(0, 0, 0).any(0).any(0).nonzero()[:, 0].tolist(), [], "boundary")


def _countable(scene: Scene) -> bool:
    """Readings, an ansatz or extra equations can stand in for conditions. In one coordinate the gain is enough."""
    task, equations = scene.task, scene.of_kind("equation")
    plain = not task.readings and not task.manifest["layout"].get("given") and all(map(scene.covers_domain, equations))
    square = sum(len(block.terms) for block in equations) == len(task.manifest["fields"])
    return plain and square and len(task.coordinates) > 1 and any(c["kind"] == "space" for c in task.coordinates)


def _supplied(scene: Scene, dimension: int) -> float:
    total = 0.0
    for entry in scene.task.manifest["blocks"]:
        if entry["kind"] == "condition" and all(axis != scene.task.time for axis, _ in entry["region"].get("pins", [])):
            region = scene.region(entry["region"], entry["line"])
            total += region.measure * len(entry["terms"]) if region and region.dimension >= dimension else 0
    return total


def _symbols(scene: Scene, model: Model, block: Block, points: Points) -> Tensor:
    """`(N, rows, fields)`: the share of each row that a field's highest derivative across the boundary has."""
    assert points.normals is not None
    task, bound = scene.task, scene.bind(block, points, 0)
    space = [axis for axis, entry in enumerate(task.coordinates) if entry["kind"] == "space"]
    normals = torch.nn.functional.normalize(points.normals * task.tensor(scene.half_widths[space]), dim=1)
    slopes = _slopes(scene, model, bound)
    total = torch.stack([slope.abs() for slope in slopes.values()]).sum(0)
    symbols = torch.zeros(len(task.manifest["fields"]), *total.shape, dtype=torch.complex128, device=total.device)
    for (field, axes), slope in slopes.items():
        if set(axes) <= set(space) and len(axes) == max(task.manifest["fields"][field]["orders"][i] for i in space) > 1:
            symbols[field] += slope * normals[:, [space.index(axis) for axis in axes]].prod(1) / total
    return symbols.permute(2, 1, 0)


def _slopes(scene: Scene, model: Model, bound: PointSet) -> dict[tuple[int, tuple[int, ...]], Tensor]:
    """The rows' derivatives `(rows, N)` by what they read at their own points, each at its usual size."""
    inferred, outputs = model.constants(scene.problem), scene.task.manifest["layout"]["outputs"]
    values = [site.values(model, site.jets(model), inferred) for site in bound.sites]
    own = next((i for i, site in enumerate(bound.sites) if torch.equal(site.points, bound.points.at)), 0)
    leaves = values[own] = {need: value.detach().requires_grad_() for need, value in values[own].items()}
    with torch.enable_grad():
        rows = bound.supplied_rows(lambda site, _, need: values[site][need])
        by_row = [gradients(row.sum(), list(leaves.values())) for row in rows]
    scales = {entry["field"]: entry["scale"] for entry in outputs}
    return {
        (field, axes): torch.stack(slopes).reshape(len(rows), -1, len(bound.points)).sum(1)
        * (scales[field] / float(np.prod(scene.half_widths[list(axes)])))
        for (field, axes), slopes in zip(leaves, zip(*by_row, strict=True), strict=True)
    }
