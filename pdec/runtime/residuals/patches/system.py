"""The whole least-squares problem on one space: every batch of rows, and their Jacobian as an operator."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.backend import deadline
from pdec.runtime.backend.threads import each_if_large
from pdec.runtime.linalg.condensation import Coupling, Factor, Pattern
from pdec.runtime.linalg.orthogonal import Layout, OrthogonalFactor
from pdec.runtime.models.patches.basis import gauss, radau
from pdec.runtime.models.patches.cells import Cells
from pdec.runtime.models.patches.space import Space
from pdec.runtime.residuals.patches.form import Form, Traced
from pdec.runtime.residuals.patches.joints import (
    JumpRows,
    degree_rows,
    joint_rows,
    start_rows,
    weigh_joints,
)
from pdec.runtime.residuals.patches.readers import Times, Window
from pdec.runtime.residuals.patches.regions import host_of, region_cells
from pdec.runtime.residuals.patches.rows import MEAN, Evaluation, LinearRows, Rows
from pdec.runtime.residuals.patches.stages import Instant, best_rate, to_features
from pdec.runtime.residuals.patches.terms import BlockRows, block_rows
from pdec.runtime.tuning import FAR

_GRADIENT_WEIGHT = 1e-3  # as for the single network: the gradient terms then weigh about as much as their equation
MOST_BYTES = 6 * 2**30  # for a factorization or a march's weights, so that a run fits an ordinary laptop


def check_memory(numbers: float) -> None:
    if numbers * np.dtype(float).itemsize > MOST_BYTES:
        raise MemoryError


class System:
    """`first` says that the slab begins at the problem's start, so that its initial conditions hold."""

    def __init__(self, form: Form, space: Space, level: int = 0, first: bool = True) -> None:
        self.form, self.space, self.level, self.first = form, space, level, first
        main = space.parts[0]
        tables = sum(cells.weights.size for cells in main.cells if cells.local is None) * main.basis.size
        self.numbers = tables * (1 + 2 * form.dimension)  # in its tables of features, roughly
        check_memory(self.numbers + 2 * space.size * main.width)
        self.batches: list[Rows] = [rows for traced in form.blocks for rows in self._rows_of(traced)]
        times = self._times(1)
        for part in space.parts[: len(space.parts) - bool(form.units)]:
            self.batches += joint_rows(form, part, times)
            self.batches += () if first else start_rows(form, part)
            self.batches += degree_rows(form, part) if form.staged else ()
        for rows in self.batches if form.bends else ():  # a residual's slope is a torque, which has a long lever
            rows.moment_weights = (MEAN * (FAR**2 if form.always_precise else 1),) * 2
        self.ends = np.cumsum([0, *(np.prod(rows.shape) for rows in self.batches)]).tolist()
        # An earlier one, which serves while it is near enough. It refers back here, so clear it to free its memory.
        self.kept: Linearization | None = None
        self.scales, self.factorizations = form.prior_scales, 0
        self.opening: Instant | None = None  # for Radau's nodes: what sets the start, and the pattern of the rest
        self.instant_pattern: Pattern | None = None
        self.precise = False  # whether it is so ill-conditioned that it asks for a QR factorization
        self.grows = False  # whether the march has met growth
        if form.clock is None:
            self.set_window(None)

    def set_window(self, window: Window | None) -> None:
        self.window = window
        if any([rows.set_window(window) for rows in self.batches]):  # noqa: C419
            self.kept = None

    def follow(self, space: Space, weights: Array, window: Window) -> None:
        """Begin where an earlier slab ends."""
        for rows in self.batches:
            if isinstance(rows, JumpRows) and rows.kind == "start":
                rows.follow(space.parts[self.space.parts.index(rows.readers[0].part)], weights, window)

    @property
    def generated(self) -> list[BlockRows]:
        return [rows for rows in self.batches if isinstance(rows, BlockRows)]

    @property
    def holding(self) -> set[int]:
        """The lines that hold somewhere in this slab, other than at its start."""
        lasting = [rows for rows in self.generated if len(rows.times.nodes) > 1 and rows.holds]
        return {term.line for rows in lasting for term in rows.terms}

    @property
    def staged(self) -> bool:
        return self.form.staged and not any(rows.flickers for rows in self.generated)

    def linearize(self, weights: Array) -> "Linearization":
        with np.errstate(all="ignore"):
            return Linearization(
                self, [LinearRows(r, r.evaluate(weights, self.scales), self.scales) for r in self.batches]
            )

    def split(self, rows: Array) -> list[Array]:
        """Each batch's share of a vector of rows, as (terms, cells, rows)."""
        return [rows[a:b].reshape(batch.shape) for batch, (a, b) in zip(self.batches, pairwise(self.ends), strict=True)]

    @cached_property
    def leaves(self) -> list[list[Array]]:
        """For each batch, the leaves of the mesh that its cells read."""
        main, mesh = self.space.parts[0], self.space.mesh
        found = []
        for rows in self.batches:
            own = [p.tiling.leaf[patches] for p, patches, _ in rows.sites if p is main and p.tiling.mesh is mesh]
            found.append(own or [mesh.locate(rows.cells.points[:, 0])])
        return found

    @cached_property
    def pattern(self) -> Pattern:
        """The patches of the largest group are eliminated one by one; all other weights are shared among them."""
        main, couplings = self.space.parts[0], []
        for rows in self.batches:
            own = [patches for part, patches, _ in rows.sites if part is main]
            others = [
                (p.start + at * p.width)[:, None] + np.arange(p.width) for p, at, _ in rows.sites if p is not main
            ]
            shared = np.concatenate([np.empty((len(rows.cells), 0), int), *others], axis=1) - main.end
            couplings.append(Coupling(own, shared, rows.block_rows, rows.cells.points[:, 0], self._rough(rows)))
        return Pattern((main.tiling.low + main.tiling.high) / 2, main.width, self.space.size - main.end, couplings)

    @cached_property
    def layout(self) -> Layout | None:
        """For a QR factorization, unless it can be done without and would take many seconds."""
        layout = Layout(self.pattern)
        is_quick = layout.dissection.largest * np.dtype(float).itemsize * FAR**2 / 2 < MOST_BYTES
        return layout if is_quick or self.form.always_precise else None

    def _rough(self, rows: Rows) -> Array | None:
        """On a face of two or more dimensions, the rows of a jump's features beyond the quadratic ones."""
        if rows.reduction is None or self.form.clock is not None or self.form.dimension <= 2:
            return None
        return np.tile(np.arange(rows.reduction.shape[1]) >= math.comb(self.form.dimension + 1, 2), rows.shape[0])

    def _times(self, more: int, thinning: int = 1) -> Times:
        if self.form.clock is None:
            return Times()
        degree = self.space.degrees[self.form.clock]
        nodes, weights = radau(degree) if self.form.staged else gauss((degree + more) // thinning)
        return Times(self.form.clock, tuple(nodes), tuple(weights))

    def _rows_of(self, traced: Traced) -> Iterator[BlockRows]:
        form, block, rules = self.form, traced.block, self.form.rules(self.level)
        if block.region is None:
            for cells in self._readings(traced):
                yield from block_rows(form, self.space, traced, None, cells, Times(), rules, conserved=False)
            return
        importance = np.repeat([term.weight**0.5 for term in block.terms], np.add(traced.complex, 1))[:, None]
        times, thinning, more, nodes = self._times(2), None, {}, 0
        if block.kind == "gradient":
            # The equation's own points already fix the patch, so half as many along each axis will do.
            times, thinning, more = self._times(2, 2), lambda count: count // 2, {"conserved": False}
            importance = importance * self._gradient_importance(traced)
        if any(site.scattered for site in traced.sites):
            more = {"conserved": False}  # the factorization sees only a part of such a mean
            nodes = max((len(rule["weights"]) for rule in rules.values()), default=1) * len(times.nodes)
        if form.clock in block.region.pins:
            times = Times(form.clock, (-1.0,))
        if not importance.any() or (form.clock in block.region.pins and not self.first):
            return
        host = host_of(form, self.space, traced, block.region)
        for cells in region_cells(form, host, block.region, thinning):
            # An integral reads a patch's features at each node of each point, for values and for the Jacobian.
            self.numbers += 2 * nodes * cells.weights.size * self.space.parts[0].width
            check_memory(self.numbers)
            deadline.check()
            owner = None if block.kind == "interface" else host  # whose cells lie between patches
            yield from block_rows(form, self.space, traced, owner, cells, times, rules, importance=importance, **more)

    def _gradient_importance(self, traced: Traced) -> Array:
        given = self.form.task.settings.gradient_weight
        axes = [axis for axis, c in enumerate(self.form.manifest.coordinates) if c.kind != "vary"]
        weights: dict[int | None, float] = dict(
            zip(axes, np.broadcast_to(_GRADIENT_WEIGHT if given is None else given, len(axes)), strict=True)
        )
        # The slope of a memory would need the slope's jumps between slabs, and Radau's nodes fix all that time shows.
        if self.form.fractional or self.form.staged:
            weights[self.form.clock] = 0.0
        return np.repeat(
            [weights[term.axis] ** 0.5 * (term.of not in traced.branches) for term in traced.block.terms],
            np.add(traced.complex, 1),
        )[:, None]

    def _readings(self, traced: Traced) -> list[Cells]:
        points, values = self.form.task.readings[traced.block.name]
        unit = self.form.frame.to_unit(np.nan_to_num(points))
        weights = np.full((1, len(points)), 1 / len(points))
        return [Cells(unit[None], weights, np.ones(1), np.zeros(1, int), readings=values[None])]


class Linearization:
    """The rows at some weights, and their Jacobian there. It is `far` if integrals read beyond a row's own patches."""

    def __init__(self, system: System, batches: list[LinearRows]) -> None:
        self.system, self.batches = system, batches
        self.far = any(linear.found.far is not None for linear in batches)
        weigh_joints(*([linear for linear in batches if linear.rows.kind == kind] for kind in ("joint", "equation")))
        self.residual = self._weighed([linear.found for linear in batches])

    def rows_at(self, weights: Array) -> Array:
        """The rows at other weights, in the same scales."""

        def evaluate(linear: LinearRows) -> Evaluation:
            with np.errstate(all="ignore"):
                return linear.rows.evaluate(weights, None)

        size = len(weights) * self.system.form.staged  # which reads nothing that threads would share
        with np.errstate(all="ignore"):
            return self._weighed(each_if_large(size, evaluate, self.batches))

    def _weighed(self, found: list[Evaluation]) -> Array:
        rows = np.empty(self.system.ends[-1])
        for linear, own, out in zip(self.batches, found, self.system.split(rows), strict=True):
            linear.weighed(own.values, out)
        return rows

    def times(self, step: Array) -> Array:
        deadline.check()
        rows = np.empty(self.system.ends[-1])
        for linear, out in zip(self.batches, self.system.split(rows), strict=True):
            linear.times(step, out)
        return rows

    def transposed(self, rows: Array) -> Array:
        out = np.zeros(self.system.space.size)
        for linear, own in zip(self.batches, self.system.split(rows), strict=True):
            linear.add_transposed(own, out)
        return out

    @property
    def precise(self) -> bool:
        """Whether the factor comes from the rows themselves, and not from their Gram matrix."""
        return (self.system.precise or self.system.form.always_precise) and self.system.layout is not None

    @cached_property
    def factor(self) -> Factor | OrthogonalFactor:
        main = self.system.space.parts[0]

        def blocks(batch: int, cells: slice) -> tuple[list[Array], list[Array]]:
            linear = self.batches[batch]
            found = list(zip(linear.rows.sites, linear.blocks(cells), strict=True))
            return [b for (part, *_), b in found if part is main], [b for (part, *_), b in found if part is not main]

        self.system.factorizations += 1
        if self.precise and (layout := self.system.layout):
            check_memory(self.system.numbers + layout.dissection.numbers)
            return OrthogonalFactor(layout, blocks, main.tiling.cut)
        check_memory(self.system.numbers + self.system.pattern.numbers)
        return Factor(self.system.pattern, blocks)

    def started(self, weights: Array) -> Array:
        """For Radau's nodes: the weights after a step, constant in time, toward the slab's start."""
        system, part = self.system, self.system.space.parts[0]
        if system.opening is None:
            system.opening = Instant(part, [own for own in self.batches if own.rows.times.nodes == (-1.0,)], 0.0)
        rows = [np.empty(linear.rows.shape) for linear in system.opening.batches]
        for linear, out in zip(system.opening.batches, rows, strict=True):
            linear.weighed(linear.rows.evaluate(weights, None).values, out)
        moved = weights.copy()
        part.of(moved)[:, :, 0] += system.opening.step(rows)[:, :, 0]
        return moved

    def staged_step(self, rows: Array) -> Array:
        part, form = self.system.space.parts[0], self.system.form
        pairs = zip(self.system.split(rows), self.batches, strict=True)
        lasting = [own for own, linear in pairs if linear in self.instant.batches]
        steps = self.instant.step(lasting)
        carried = form.orders[self.system.space.owners, form.clock] > 0
        return (np.array([to_features(part.times - 1, own) for own in carried.tolist()]) @ steps).ravel()

    @cached_property
    def instant(self) -> Instant:
        system, part = self.system, self.system.space.parts[0]
        lasting = [linear for linear in self.batches if len(linear.rows.times.nodes) > 1]
        instant = Instant(part, lasting, best_rate(part.times - 1), system.instant_pattern)
        check_memory(system.numbers + instant.pattern.numbers)
        system.instant_pattern, system.factorizations = instant.pattern, system.factorizations + 1
        return instant
