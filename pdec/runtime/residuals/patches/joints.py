"""The rows that tie patches together: across their faces, and from one slab of time to the next.

What is continuous across an axis is each derivative along it below the field's order in the equations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.basis import Basis, Orders, differentiation, polynomials
from pdec.runtime.models.patches.cells import Cells, box_cells
from pdec.runtime.models.patches.space import Part
from pdec.runtime.problem import Term
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.readers import Reader, Times, Window
from pdec.runtime.residuals.patches.rows import Evaluation, LinearRows, Rows
from pdec.runtime.tuning import NEAR


@dataclass(eq=False, kw_only=True)
class JumpRows(Rows):
    """Each of the `jumps`, an order and a component, is the first reader's value less the second's or `target`."""

    axis: int
    jumps: Sequence[tuple[int, int]]
    target: Array | float = 0.0
    tangential: bool = False  # whether its derivatives along the face are conserved too

    def evaluate(self, weights: Array, scales: Array | None) -> Evaluation:
        first, values = self.readers[0], self.read(weights)
        reads = [order * first.part.shape[1] + component for order, component in self.jumps]
        terms, signs = [*range(len(reads))], [1.0] * len(reads)
        if len(self.readers) == 1:
            jumps = values[reads] - self.target
        else:
            jumps = values[reads] - values[first.count :][reads]
            terms, signs, reads = 2 * terms, signs + [-1.0] * len(reads), reads + [r + first.count for r in reads]
        slopes = np.broadcast_to(np.array(signs)[:, None, None, None], (len(signs), len(self.cells), 1, 1))
        return Evaluation(jumps, tuple(terms), tuple(reads), slopes)

    @property
    def _face_degrees(self) -> Orders:
        return tuple(0 if k == self.axis else degree for k, degree in enumerate(self.readers[0].part.basis.degrees))

    def _face_table(self, derivatives: Sequence[Orders]) -> Array:
        """(B, derivatives, M, features): the polynomials of a face, as rows."""
        points = self.cells.points
        low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
        local = 2 * (points - low) / np.where(high > low, high - low, 1) - 1
        return Basis(self._face_degrees).table(local, derivatives) * self.roots[:, :1, :, None]

    @cached_property
    def moments(self) -> Array:
        moments, axes = super().moments, np.eye(len(self._face_degrees), dtype=int)
        if not self.tangential:
            return moments
        table = self._face_table([tuple(0 * axes[0]), *(tuple(own) for own in axes if own @ self._face_degrees)])
        along = moments[:, None] @ table[:, 1:] @ np.linalg.pinv(table[:, :1], NEAR**2) / max(self._face_degrees)
        return np.concatenate([moments, along.reshape(len(moments), -1, moments.shape[-1])], axis=1)

    @cached_property
    def reduction(self) -> Array | None:
        """A jump is a polynomial, for which a face has more rows than it needs."""
        if len(self.readers) == 1 or not any(self._face_degrees):
            return None
        points = self.cells.points
        spanned = np.linalg.qr(self._face_table([(0,) * points.shape[-1]])[:, 0]).Q
        spanned = np.einsum("st,bmf->bsftm", np.eye(len(self.times.nodes)), spanned).reshape(
            len(points), -1, self.roots[0].size
        )
        moments = self.moments @ spanned.mT
        return np.linalg.cholesky(np.eye(spanned.shape[1]) + moments.mT @ moments).mT @ spanned

    def follow(self, part: Part, weights: Array, window: Window) -> None:
        """Take as the target the end of an earlier slab, which has these weights on that part."""
        reader, points = self.readers[0], self.cells.points
        if part.tiling.mesh == reader.part.tiling.mesh and self.cells.local is not None:
            found = part.of(weights)[reader.patches] @ part.basis.table(self.cells.local[None])[0, 0].T
        else:
            found = np.moveaxis(
                part.sample(weights, points.reshape(-1, points.shape[-1])).reshape(*points.shape[:2], *part.shape[1:3]),
                1,
                -1,
            )
        end, speed = polynomials(np.ones(1), part.times - 1), 2 / (window[1] - window[0])
        self.target = np.array(
            [end @ differentiation(part.times - 1, k) * speed**k @ found[:, c] for k, c in self.jumps]
        )


def joint_rows(form: Form, part: Part, times: Times) -> Iterator[JumpRows]:
    tiling = part.tiling
    for axis in (axis for axis, degree in enumerate(part.basis.degrees) if degree):
        jumps, derivatives, terms = _jumps(form, part, axis)
        behind, beyond, low, high = tiling.faces(axis)
        same = tiling.material[behind] == tiling.material[beyond]
        if not (jumps and same.any()):
            continue
        behind, beyond = behind[same], beyond[same]
        counts = [1 if k == axis else degree + 1 for k, degree in enumerate(part.basis.degrees)]
        for cells in box_cells(tiling, behind, low[same], high[same], counts):
            readers = []
            for patches, end in ((behind[cells.patches], 1), (beyond[cells.patches], -1)):
                local = tiling.local(cells.points, patches)
                local[..., axis] = end
                alike = (local == local[0]).all()
                readers.append(Reader(part, patches, local[0] if alike else local, derivatives, form.frame, times))
            rows = JumpRows("joint", terms, cells, times, readers, form.frame, axis=axis, jumps=jumps)
            if not form.bends:
                yield rows
                continue
            # With mixed derivatives, the slope of a value's jump along the face is a part of the flux's jump.
            for order in sorted({order for order, _ in jumps}):
                own = [index for index, jump in enumerate(jumps) if jump[0] == order]
                yield replace(rows, terms=[terms[i] for i in own], jumps=[jumps[i] for i in own], tangential=not order)


def start_rows(form: Form, part: Part) -> Iterator[JumpRows]:
    assert form.clock is not None
    jumps, derivatives, terms = _jumps(form, part, form.clock)
    times = Times(form.clock, (-1.0,))
    for cells, readers in _interiors(form, part, derivatives, times) if jumps else ():
        yield JumpRows("start", terms, cells, times, readers, form.frame, axis=form.clock, jumps=jumps)


def degree_rows(form: Form, part: Part) -> Iterator[JumpRows]:
    """Radau's nodes leave a field with no start one feature free, so its highest derivative in time is made zero."""
    assert form.clock is not None
    fields = [field for field, _ in part.tiling.tiler.group.components]
    jumps = [(0, component) for component, field in enumerate(fields) if not form.orders[field, form.clock]]
    highest = [tuple((part.times - 1) * (axis == form.clock) for axis in range(form.dimension))]
    terms, times = [Term("joints", form.manifest.fields[fields[c]].line) for _, c in jumps], Times(form.clock)
    for cells, readers in _interiors(form, part, highest, times) if jumps else ():
        yield JumpRows("degree", terms, cells, times, readers, form.frame, False, axis=form.clock, jumps=jumps)


def _interiors(form: Form, part: Part, derivatives: list[Orders], times: Times) -> Iterator[tuple[Cells, list[Reader]]]:
    for cells in part.cells:
        local = part.tiling.local(cells.points, cells.patches) if cells.local is None else cells.local
        yield cells, [Reader(part, cells.patches, local, derivatives, form.frame, times)]


def weigh_joints(joints: Sequence[LinearRows], equations: Sequence[LinearRows]) -> None:
    """A jump acts on the equations as a source, and counts by the share of the higher derivatives across it in them.

    Where that is little, as in a short slab, the jump still counts as much as it could be for a patch's roughest
    feature, times the field's whole share. A pressure has a small one in a small patch, where viscosity rules.
    """
    shares: dict[tuple[Part, int, int, int], Array] = {}  # by component, axis and order; the axis -1 is for all
    for linear in equations if joints else ():
        reads = [(r, at, c) for r in linear.rows.readers for at in r.derivatives for c in range(r.part.shape[1])]
        found = np.sqrt(linear.responses) * linear.scale[list(linear.found.terms)]
        for read, share in zip(linear.found.reads, found, strict=True):
            reader, orders, component = reads[read]
            for place in [(-1, 0), *((axis, k) for axis, order in enumerate(orders) for k in range(order))]:
                own = shares.setdefault((reader.part, component, *place), np.zeros(len(reader.part.tiling)))
                own[reader.patches] = np.maximum(own[reader.patches], share)
    for linear in joints:
        rows, (behind, beyond) = linear.rows, linear.rows.readers
        assert isinstance(rows, JumpRows)
        part, weights = behind.part, []
        for order, component in rows.jumps:
            whole = shares.get((part, component, -1, 0), np.ones(len(part.tiling)))
            least = whole * _roughness(part.basis.degrees[rows.axis], order)
            weights.append(np.maximum(shares.get((part, component, rows.axis, order), 0), least))
        linear.weigh_by(np.maximum(np.array(weights)[:, behind.patches], np.array(weights)[:, beyond.patches]))


@cache
def _roughness(degree: int, order: int) -> float:
    """A smooth feature's derivative at the end of a patch, over the roughest feature's."""
    end = polynomials(np.ones(1), degree)[0]
    return min(2**order * end[-1] / (end @ differentiation(degree, order))[-1], 1.0)


def _jumps(form: Form, part: Part, axis: int) -> tuple[list[tuple[int, int]], list[Orders], list[Term]]:
    fields = [field for field, _ in part.tiling.tiler.group.components]
    jumps = [(order, component) for component, field in enumerate(fields) for order in range(form.orders[field, axis])]
    orders = range(form.orders[fields, axis].max())
    derivatives = [tuple(order * (k == axis) for k in range(form.dimension)) for order in orders]
    return jumps, derivatives, [Term("joints", form.manifest.fields[fields[component]].line) for _, component in jumps]
