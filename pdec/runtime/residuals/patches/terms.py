"""The rows of a generated block. Autograd gives each term's derivative by what it reads, point by point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.cells import Cells
from pdec.runtime.models.patches.space import Part, Space
from pdec.runtime.module import guesses
from pdec.runtime.residuals.calls import Need, Supply, call, visit, with_singular_parts
from pdec.runtime.residuals.patches.elsewhere import Elsewhere, Key, derivatives_read, raised
from pdec.runtime.residuals.patches.form import Form, Traced
from pdec.runtime.residuals.patches.obstacles import branch_scale, complementarity
from pdec.runtime.residuals.patches.past import wrapped
from pdec.runtime.residuals.patches.readers import Reader, ScatteredReader, Times, Window
from pdec.runtime.residuals.patches.rows import Evaluation, Rows
from pdec.runtime.task import Rules

_Leaves = dict[tuple[Key | None, int], Tensor]  # what autograd stops at, by scattered reader and read


@dataclass(eq=False, kw_only=True)
class BlockRows(Rows):
    """`keys` says what each reader reads. The constants' reader, if there is one, comes last."""

    form: Form
    traced: Traced
    space: Space
    rules: Rules
    keys: list[Key]
    held: bool = False  # whether the inferred constants are kept as they are
    shift: Array | float = 0.0  # taken off the terms, by a continuation
    viscosity: Array | None = None  # (terms, fields, D): the factors of second derivatives that are taken off too
    _scattered: dict[Key, ScatteredReader] = field(default_factory=dict)
    _placed_for: list[float] = field(default_factory=list)  # the constants' variables, where sites move with them
    _balances: dict[int, list[Tensor]] = field(default_factory=dict)  # of each obstacle term's branches
    _mask: Array | None = None

    def set_window(self, window: Window | None) -> bool:
        changed, before = super().set_window(window), self._mask
        self.points = world_points(self.form, self.cells, self.times, window)
        given = _given(self.cells, self.times, self.rules)
        self._elsewhere = Elsewhere(self.form, self.traced, self.points, self.times, window, given)
        self._given, self._placed_for = self._elsewhere.given, []
        where = self.traced.block.region and self.traced.block.region.where
        self._mask = self.form.problem.functions[where](self.points).expand(self.roots.shape).numpy() if where else None
        if any(site.scattered for site in self.traced.sites):
            self._read_scattered(guesses(self.form.problem, self.points))
        return changed or bool(where) and not np.array_equal(before, self._mask)  # type: ignore[arg-type]

    @property
    def holds(self) -> bool:
        return self._mask is None or bool(self._mask.any())

    @property
    def flickers(self) -> bool:
        """Whether it holds at some point for only a part of the slab."""
        return self._mask is not None and bool((self._mask != self._mask[:, :1]).any())

    def evaluate(self, weights: Array, scales: Array | None, uniform: bool = False) -> Evaluation:
        """If `uniform`, the fields' derivatives in space are taken to be zero."""
        self._follow_constants(weights)
        near, far = self.read(weights), {key: reader.values(weights) for key, reader in self._scattered.items()}
        if uniform:
            near[self.orders[:, self.form.frame.space].any(axis=1)] = 0
        leaves: _Leaves = {}

        def leaf(key: Key | None, read: int) -> Tensor:
            if (key, read) not in leaves:
                leaves[key, read] = torch.from_numpy(near[read] if key is None else far[key][read]).requires_grad_()
            return leaves[key, read]

        def value(site: int, need: Need) -> Tensor:
            parts = [leaf(*read) for read in self._reads(site, need)]
            return parts[0] if len(parts) == 1 else torch.complex(*parts)

        def patches(site: int, at: Tensor, need: Need) -> Tensor:
            found = value(site, need)
            for axis in self.traced.sites[site].moves:  # zero, but for its derivative by the constants
                found = found + value(site, (need[0], raised(need[1], axis))).detach() * (at - at.detach())[..., axis]
            return self._elsewhere.with_past(site, at, need, found)

        with torch.set_grad_enabled(scales is not None):
            reads = range(len(near) - len(self.form.units), len(near))
            variables = [torch.from_numpy(near[read]) if self.held else leaf(None, read) for read in reads]
            inferred = self.form.constants(variables)
            supply = with_singular_parts(self.form.problem, patches, inferred)
            run = partial(call, self.form.problem, points=self.points, supply=supply, inferred=inferred, **self._given)
            found = self._as_trained(run, supply, leaves, scales)
            terms = [part for term in found for part in ((term.real, term.imag) if term.is_complex() else (term,))]
            entries = [(index, *entry) for index, term in enumerate(terms) for entry in _slopes(term, leaves)]
        values = np.empty((len(terms), *self.roots.shape))
        for row, term in zip(values, terms, strict=True):
            row[...] = term.numpy(force=True)
        if self.cells.readings is not None:
            readings = self.cells.readings[:, None]
            values -= readings.real if len(values) == 1 else np.stack([readings.real, readings.imag])
        return self._evaluation(values - self.shift, entries, scales)

    def _as_trained(
        self, run: Callable[..., list[Tensor]], supply: Supply, leaves: _Leaves, scales: Array | None
    ) -> list[Tensor]:
        """The block's terms, with an obstacle problem's branches in balance, and with any viscosity."""
        found = run(self.traced.block)
        if self.kind == "interface":  # a steep coefficient changes within a hair, so it is extrapolated to the surface
            found = [2 * near - far for near, far in zip(found, run(self.traced.block, hairs=2), strict=True)]
        for index, term in enumerate(self.traced.block.terms):
            if block := self.traced.branches.get(term.name):
                branches = run(block)
                if scales is not None:
                    sizes = self.sizes(scales)
                    slopes = ([(slope, sizes[read]) for _, read, slope in _slopes(b, leaves)] for b in branches)
                    self._balances[index] = [*map(branch_scale, slopes)]
                found[index] = complementarity(branches, self._balances[index])
        if self.viscosity is not None:
            for index, owner, axis in np.argwhere(self.viscosity).tolist():
                second = supply(0, self.points, (owner, tuple(2 * (k == axis) for k in range(self.form.dimension))))
                found[index] = found[index] - self.viscosity[index, owner, axis] * second
        return found

    def _evaluation(
        self, values: Array, entries: list[tuple[int, Any, int, Array]], scales: Array | None
    ) -> Evaluation:
        local = [(term, read, slope) for term, key, read, slope in entries if key is None]
        terms, reads, slopes = zip(*local, strict=True) if local else ((), (), ())
        found = Evaluation(values, terms, reads, np.array(slopes).reshape(-1, *self.roots.shape), kept=self._mask)
        if not np.isfinite(found.slopes.sum()):
            found.slopes[~np.isfinite(found.slopes)] = 0  # as that of a root at zero: the other terms decide
        if self.kind == "gradient" and not np.isfinite(values.sum()):
            found.kept = np.isfinite(values.sum(axis=0)) & (True if self._mask is None else self._mask)
        if found.kept is not None:
            found.values = np.where(found.kept, values, 0.0)
        if self._scattered and scales is not None:
            self._add_far(found, [entry for entry in entries if entry[1] is not None], scales)
        return found

    def _add_far(self, found: Evaluation, entries: list[tuple[int, Key, int, Array]], scales: Array) -> None:
        jacobians = [sparse.csr_array((self.roots.size, self.space.size)) for _ in self.terms]
        responses = np.zeros(found.values.shape)
        for term, key, read, slope in entries:
            reader, slope = self._scattered[key], np.nan_to_num(slope, posinf=0, neginf=0)
            jacobians[term] += reader.jacobian(read, slope, self.space.size)
            derivative, component = divmod(read, reader.part.shape[1])
            size = reader.responses[derivative] * scales[self.form.groups[key[1]].components[component][0]]
            responses[term] += (abs(slope).ravel() * size).reshape(-1, *self.roots.shape).sum(axis=0) ** 2
        found.far, found.far_responses = sparse.vstack(jacobians, format="csr"), responses.mean(axis=(2, 3))

    def _reads(self, site: int, need: Need) -> Iterator[tuple[Key | None, int]]:
        """Where the real and any imaginary part of a derivative stand among the values that are read."""
        key = site, self.form.owners[need[0]]
        components = self.form.groups[key[1]].components
        if key in self._scattered:
            source, first, derivatives = key, 0, self._scattered[key].derivatives
        else:
            index = self.keys.index(key)
            source, first, derivatives = (
                None,
                sum(r.count for r in self.readers[:index]),
                self.readers[index].derivatives,
            )
        first += derivatives.index(need[1]) * len(components)
        return ((source, first + rank) for rank, (field, _) in enumerate(components) if field == need[0])

    def _follow_constants(self, weights: Array) -> None:
        variables = weights[len(weights) - len(self.form.units) :]
        if any(site.moves for site in self.traced.sites) and variables.tolist() != self._placed_for:
            self._placed_for = variables.tolist()
            self._read_scattered(self.form.constants(list(torch.from_numpy(variables))))

    def _read_scattered(self, inferred: dict[str, Tensor]) -> None:
        for key, reader in self._elsewhere.readers(self.space, inferred):
            self._scattered[key], part = reader, reader.part
            if all(part is not own for own in (*(r.part for r in self.readers), *(own for own, _ in self.extra))):
                patches = reader.patches.reshape(-1, *self.roots.shape)
                self.extra.append((part, patches[len(patches) // 2, :, 0, 0]))


def block_rows(
    form: Form, space: Space, traced: Traced, host: Part | None, cells: Cells, times: Times, rules: Rules, **more: Any
) -> Iterator[BlockRows]:
    """A block on some cells, which are parted further until each reads one patch at each of its sites."""
    needed = derivatives_read(form, traced, scattered=False)
    places = {site: cells.points for site, _ in needed}
    if not all(traced.sites[site].own for site in places):
        once = replace(times, nodes=(0.0,))
        points = world_points(form, cells, once, None)
        visits, _ = visit(form.problem, form.manifest, traced.block, points, **_given(cells, once, rules))
        places |= {s: wrapped(form.frame, visits[s][0][:, 0].numpy()) for s in places if not traced.sites[s].own}
    hosted = [key for key in needed if traced.sites[key[0]].own and space.parts[key[1]] is host]
    located = {
        key: space.parts[key[1]].tiling.locate(places[key[0]].reshape(-1, form.dimension)).reshape(cells.weights.shape)
        for key in needed
        if key not in hosted
    }
    if any((patches != patches[:, :1]).any() for patches in located.values()):
        for parted in cells.regrouped(np.arange(len(cells))[:, None], *located.values()):
            yield from block_rows(form, space, traced, host, parted, times, rules, **more)
        return
    if traced.block.kind == "interface":
        # A step to the side picks the patch. It is read on the surface itself, or a thin film would lose some width.
        places = {
            s: np.where(abs(at - cells.points) < 2 * form.frame.hair, cells.points, at) for s, at in places.items()
        }
    readers = []
    for key, derivatives in needed.items():
        part, patches = space.parts[key[1]], cells.patches if key in hosted else located[key][:, 0]
        local = cells.local if key in hosted and cells.local is not None else part.tiling.local(places[key[0]], patches)
        readers.append(Reader(part, patches, local, derivatives, form.frame, times))
    if form.units:
        anywhere, patches = np.zeros(cells.points.shape[1:]), np.zeros(len(cells), int)
        readers.append(Reader(space.parts[-1], patches, anywhere, [(0,) * form.dimension], form.frame, times))
    block = traced.block
    terms = [term for term, two in zip(block.terms, traced.complex, strict=True) for _ in range(1 + two)]
    own: dict[str, Any] = {"form": form, "traced": traced, "space": space, "rules": rules, "keys": list(needed)}
    yield BlockRows(block.kind, terms, cells, times, readers, form.frame, **own, **more)


def world_points(form: Form, cells: Cells, times: Times, window: Window | None) -> Tensor:
    """(B, times, M, D) in the spec's units."""
    points = np.repeat(form.frame.to_world(cells.points)[:, None], len(times.nodes), axis=1)
    if window:
        shares = (np.array(times.nodes)[:, None] + 1) / 2
        points[..., times.clock] = window[0] * (1 - shares) + window[1] * shares
    return torch.from_numpy(points)


def _given(cells: Cells, times: Times, rules: Rules) -> dict[str, Any]:
    normals = (
        None if cells.normals is None else torch.from_numpy(cells.normals)[:, None].expand(-1, len(times.nodes), -1, -1)
    )
    return {"normals": normals, "quadrature": rules}


def _slopes(term: Tensor, leaves: _Leaves) -> Iterator[tuple[Key | None, int, Array]]:
    """A row depends on its own point alone, so one backward pass serves all the rows of a term."""
    if term.requires_grad and torch.is_grad_enabled():
        found = torch.autograd.grad(term.sum(), [*leaves.values()], retain_graph=True, allow_unused=True)
        yield from (
            (*name, slope.numpy(force=True)) for name, slope in zip(leaves, found, strict=True) if slope is not None
        )
