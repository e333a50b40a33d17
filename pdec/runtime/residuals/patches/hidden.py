"""The residual that lies between a solution's points, where a field passes a narrow band or a switch unseen."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.basis import gauss, rule
from pdec.runtime.models.patches.cells import measure_of
from pdec.runtime.models.patches.tiling import place
from pdec.runtime.problem import Block
from pdec.runtime.residuals.calls import Need, call, with_singular_parts
from pdec.runtime.residuals.patches.arguments import KINDS, holding
from pdec.runtime.residuals.patches.past import derivative_at
from pdec.runtime.residuals.patches.rows import LinearRows
from pdec.runtime.residuals.patches.spots import Arguments, first_boxes, search
from pdec.runtime.residuals.patches.system import Linearization, System
from pdec.runtime.residuals.patches.terms import BlockRows
from pdec.runtime.tuning import FEW, NEAR, SEVERAL


@dataclass
class Hidden:
    """Each leaf's share of the error that this residual could cause, the axes to refine it along, and each line's."""

    errors: Array
    axes: Array
    lines: dict[int, float] = field(default_factory=dict)


class _Samples(NamedTuple):
    """Points (N, M, D) that a batch's own pass by, with weights (N, M) and the cell that each row is in.

    `axes` (N, D) are those along which the cell is too wide, and `sizes` (N, D) those of what the row stands for.
    """

    points: Array
    weights: Array
    cells: Array
    axes: Array
    sizes: Array


def hidden(linearization: Linearization, weights: Array) -> Hidden:
    """Here points are in unit coordinates, except that time runs from 0 to 1 over the slab."""
    system = linearization.system
    form, mesh = system.form, system.space.mesh
    found = Hidden(np.zeros(len(mesh)), np.zeros((len(mesh), mesh.dimension), bool))
    for name, ranks in form.features.watched.items():
        block = form.manifest.block(name)

        def arguments(points: Array, block: Block = block, ranks: list[int] = ranks) -> Array:
            return _terms(system, weights, block, points)[ranks].real

        for linear, leaves in zip(linearization.batches, system.leaves, strict=True) if ranks else ():
            rows = linear.rows
            if not isinstance(rows, BlockRows) or rows.traced.block.name != block.of:
                continue
            low, high = _boxes(system, rows, leaves[0])
            if (high > low).any():
                bands = partial(_in_bands, block.kind == "denominators")
                for look in (_at_edges, _at_turns) if block.kind == "levels" else (bands,):
                    _add(found, system, weights, linear, leaves[0], look(rows, arguments, low, high))
    return found


def _boxes(system: System, rows: BlockRows, leaves: Array) -> tuple[Array, Array]:
    """Each cell's leaf, or the face of it that the cell lies on."""
    points, clock = rows.cells.points, system.form.clock
    flat = np.ptp(points, axis=1) < np.finfo(float).eps / NEAR
    low, high = (np.where(flat, points[:, 0], end[leaves]) for end in system.space.mesh.bounds)
    if clock is not None:
        low[:, clock], high[:, clock] = 0, len(rows.times.nodes) > 1
    return low, high


def _in_bands(divides: bool, rows: BlockRows, arguments: Arguments, low: Array, high: Array) -> _Samples:
    """Gauss points in the spots that are too narrow for their cells."""
    axes = np.flatnonzero((high > low).any(axis=0)).tolist()
    boxes = first_boxes(low, high, axes, FEW)
    spots, parts = (
        search(arguments, divides, boxes, axes, rows.form.task.settings.tolerance, FEW),
        len(boxes[0]) // len(low),
    )
    cells = spots.origins // parts
    # A steady field can lie still on a band that its points barely meet, since Newton's steps are as small as the band.
    wide = (high - low)[cells] > spots.widths / (SEVERAL if rows.form.clock is None else 1)
    spots, cells, wide = spots[wide.any(axis=1)], cells[wide.any(axis=1)], wide[wide.any(axis=1)]
    rows.form.features.met_band |= len(spots) > 0
    local, shares = rule(tuple(SEVERAL if axis in axes else 1 for axis in range(low.shape[1])))
    # Along an axis on which a cell is flat, the boxes that the search began with are copies of one another.
    copies = parts ** np.mean((low == high)[cells][:, axes], axis=1)
    weights = (measure_of(spots.low, spots.high) * spots.counts / copies)[:, None] * shares
    return _Samples(place(spots.low, spots.high, local), weights, cells, wide, spots.high - spots.low)


def _at_edges(rows: BlockRows, levels: Arguments, low: Array, high: Array) -> _Samples:
    """The points of the cells' faces at which a level has another sign than at the nearest point within."""
    found, varying = [], np.asarray((high > low).any(axis=0))
    for axis in np.flatnonzero(varying):
        local, shares = rule(tuple(np.where(varying & (np.arange(len(varying)) != axis), SEVERAL, 1).tolist()))
        gap = (1 + gauss(rows.space.degrees[axis] + 2)[0][0]) / 2
        depths = np.outer([-1, 1], 1 - 2 * gap * np.array([NEAR, 1]))
        shifts = depths[..., None, None] * (np.arange(len(varying)) == axis)
        points = place(low, high, (local + shifts).reshape(-1, len(varying)))
        signs = levels(points.reshape(-1, len(varying))).reshape(-1, len(low), 2, 2, len(local)) > 0
        cells, sides, ranks = np.nonzero((signs[..., 0, :] != signs[..., 1, :]).any(axis=0))
        along = np.tile(np.arange(len(varying)) == axis, (len(cells), 1))
        edges = points.reshape(len(low), 2, 2, len(local), -1)[cells, sides, 0, ranks]
        weights = gap * measure_of(low, high)[cells] * shares[ranks]
        found.append((edges[:, None], weights[:, None], cells, along, (high - low)[cells] * np.where(along, gap, 1)))
    return _Samples(*map(np.concatenate, zip(*found, strict=True)))


def _at_turns(rows: BlockRows, levels: Arguments, low: Array, high: Array) -> _Samples:
    """Along a line, where a level just passes zero and turns back, by the parabola through its nearest samples."""
    along, shares = np.asarray((high > low).any(axis=0)), np.linspace(0, 1, FEW + 1)
    count = len(low) * (along.sum() == 1)
    points = low[:count, None] + (high - low)[:count, None] * shares[:, None]
    values = levels(points.reshape(-1, len(along))).reshape(-1, count, len(shares)) if count else np.empty((0, 0, FEW))
    first, middle, last = values[..., :-2], values[..., 1:-1], values[..., 2:]
    slopes, bends = (last - first) / 2, first - 2 * middle + last
    turning = abs(2 * slopes) < abs(bends)
    _, cells, ranks = np.nonzero(turning)
    shifts = -slopes[turning] / bends[turning]
    depths = -(middle[turning] + slopes[turning] * shifts / 2) / bends[turning]
    widths = 2 * np.sqrt(2 * depths.clip(min=0)) / FEW
    kept = (widths > 0) & (widths < 2 / rows.roots[0].size)  # a wider one holds some of the cell's own points
    cells, sizes = cells[kept], (high - low)[cells[kept]] * widths[kept, None]
    turns = low[cells] + (high - low)[cells] * (ranks + 1 + shifts)[kept, None] / FEW
    return _Samples(turns[:, None], sizes[:, along], cells, np.tile(along, (len(cells), 1)), sizes)


def _add(found: Hidden, system: System, weights: Array, linear: LinearRows, leaves: Array, samples: _Samples) -> None:
    form, rows, cells, shares = system.form, linear.rows, samples.cells, samples.weights
    if not len(cells):
        return
    assert isinstance(rows, BlockRows) and rows.traced.block.region is not None
    block, points = rows.traced.block, samples.points.reshape(-1, form.dimension)
    if form.trajectory is not None:
        # Nothing carries a trajectory across a band, so it may be held there for any length of time.
        lengths = abs(_unit(system, samples.sizes) - _unit(system, 0 * samples.sizes))[:, [form.trajectory]]
        shares = np.where(lengths > form.frame.hair, 1 / shares.size, shares)
    if rows.kind == "equation":
        shares = shares * holding(form.task, rows.traced.block.region)(_unit(system, points)).reshape(shares.shape)
    normals = None if rows.cells.normals is None else np.repeat(rows.cells.normals[cells, 0], shares.shape[1], axis=0)
    terms = np.nan_to_num(abs(_terms(system, weights, block, points, normals)), posinf=0).reshape(-1, *shares.shape)
    errors = np.vecdot(terms, shares) * _scale(system, linear)[np.cumsum(np.add(rows.traced.complex, 1)) - 1][:, cells]
    np.add.at(found.errors, leaves[cells], errors.max(axis=0))
    np.logical_or.at(found.axes, leaves[cells], samples.axes)
    for term, error in zip(block.terms, errors.sum(axis=1).tolist(), strict=True):
        found.lines[term.line] = found.lines.get(term.line, 0.0) + error


def _scale(system: System, linear: LinearRows) -> Array:
    """(terms, cells): one over the response to a feature as large as the box, since a lost source is felt all over."""
    rows, frame = linear.rows, system.form.frame
    sizes = ((2 / (frame.high - frame.low)) ** rows.orders).prod(axis=1)
    return beyond_bands(linear, linear.scale_for((sizes * system.scales[rows.owners])[:, None]))


def beyond_bands(linear: LinearRows, scale: Array) -> Array:
    """A scale (terms, cells) that is nowhere below its median, if the line has a steep function of a field.

    In the band of such a function the response is huge, but holds only for changes of the field as small as the band.
    """
    rows = linear.rows
    if not isinstance(rows, BlockRows):
        return scale
    watched = (rows.form.manifest.block(name) for name, ranks in rows.form.features.watched.items() if ranks)
    if not any(block.kind in KINDS and block.of == rows.traced.block.name for block in watched):
        return scale
    return np.maximum(scale, np.quantile(scale, 1 / 2, 1, weights=rows.cells.measure, method="inverted_cdf")[:, None])


def _unit(system: System, points: Array) -> Array:
    if system.window is None or (clock := system.form.clock) is None:
        return points
    frame, unit = system.form.frame, points.copy()
    first, last = (np.array(system.window) - frame.low[clock]) / (frame.high - frame.low)[clock]
    unit[:, clock] = first + (last - first) * points[:, clock]
    return unit


def _terms(system: System, weights: Array, block: Block, points: Array, normals: Array | None = None) -> Array:
    """(terms, N) for the solution, at any points."""
    form, unit = system.form, _unit(system, points)
    variables = torch.from_numpy(weights[len(weights) - len(form.units) :])
    given: dict[str, Any] = {"inferred": form.constants(list(variables)), "quadrature": form.rules(system.level)}
    given["normals"] = None if normals is None else torch.from_numpy(normals)

    def supply(_: int, at: Tensor, need: Need) -> Tensor:
        flat = at.reshape(-1, form.dimension).numpy()
        found = derivative_at(form.frame, (system.space, weights, system.window), flat, need)
        if form.past.ends:
            found = np.where(form.past.holds(flat), form.past.read(flat, need), found)
        return torch.from_numpy(found).reshape(at.shape[:-1])

    whole = with_singular_parts(form.problem, supply, given["inferred"])
    terms = call(form.problem, block, torch.from_numpy(form.frame.to_world(unit)), whole, **given)
    return np.array([term.expand(len(unit)).numpy(force=True) for term in terms])
