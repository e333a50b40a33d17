"""A problem as the patches see it: its blocks with what they read, its groups of fields, and how it runs in time."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pdec.geometry.chords import Cutter
from pdec.geometry.frame import Array
from pdec.runtime.models.constants import constant_value
from pdec.runtime.models.patches.basis import gauss
from pdec.runtime.models.patches.groups import Group, groups_of
from pdec.runtime.models.patches.tiling import Tiler
from pdec.runtime.problem import Block
from pdec.runtime.residuals.calls import Site, trace
from pdec.runtime.residuals.patches.arguments import Features
from pdec.runtime.residuals.patches.kernels import kernel_panels, panel_rule
from pdec.runtime.residuals.patches.past import Past
from pdec.runtime.task import Rules, Task

_INTERVAL_NODES = 24  # of the coarsest rule for an integral over a range


@dataclass(frozen=True)
class Traced:
    block: Block
    sites: tuple[Site, ...]
    complex: tuple[bool, ...]  # for each term
    branches: Mapping[str, Block]  # of those terms that are obstacle problems

    @property
    def fields(self) -> set[int]:
        return {field for site in self.sites for field, _ in site.needs}


class Form:
    """`clock` is the axis of time if the problem is solved slab by slab."""

    def __init__(self, task: Task) -> None:
        self.task, self.problem, self.domain, self.frame = task, task.problem, task.domain, task.domain.frame
        self.manifest = manifest = task.manifest
        self.dimension = len(manifest.coordinates)
        places = [place for block in manifest.blocks if block.region for place in block.region.on]
        faces_in_time = any(place.get("axis", -1) == manifest.time for place in places)
        self.clock = manifest.time if (manifest.marches or manifest.remembers) and not faces_in_time else None
        self.fractional = self.clock is not None and manifest.remembers == "caputo"
        self.past = Past(self.frame)  # a march keeps it up to date
        self.cutter = Cutter(self.domain, [place for place in places if place["kind"] == "interface"])
        self.features = Features(task)
        self._panels = kernel_panels(task, self.features)
        self._rules: dict[int, Rules] = {}
        blocks = manifest.of_kind("equation", "gradient", "condition", "interface", "data")
        self.blocks = [self._traced(block) for block in blocks]
        read = {traced.block.name: traced.fields for traced in self.blocks}
        self.groups = groups_of(self.problem, manifest, self.frame, read)
        self.tilers = [Tiler(group, self.cutter) for group in self.groups]
        self.owners = {field: index for index, group in enumerate(self.groups) for field, _ in group.components}
        self.units = [abs(unknown.guess) or 1.0 for unknown in manifest.inferred]
        self._bare: dict[tuple[int, ...], Tiler] = {}

    def _traced(self, block: Block) -> Traced:
        sites, complex_terms = trace(self.problem, self.manifest, block, self.clock, self.rules(0))
        names = {term.of or term.name for term in block.terms} if [site.own for site in sites] == [True] else set()
        return Traced(
            block, sites, complex_terms, {str(b.of): b for b in self.manifest.of_kind("branches") if b.of in names}
        )

    def of_kind(self, *kinds: str) -> list[Traced]:
        return [traced for traced in self.blocks if traced.block.kind in kinds]

    @cached_property
    def orders(self) -> Array:
        """(fields, D): the highest derivative by each coordinate. Those below it are continuous between patches."""
        orders = np.zeros((len(self.manifest.fields), self.dimension), int)
        for traced in self.of_kind("equation", "condition"):
            region = traced.block.region
            assert region is not None
            # A condition that holds through time can give a field a derivative by time that no equation has.
            in_time = np.arange(self.dimension) == self.manifest.time
            counts = traced.block.kind == "equation" or in_time * (self.manifest.time in region.free)
            for field, derivative in (need for site in traced.sites for need in site.needs):
                orders[field] = np.maximum(orders[field], np.multiply(derivative, counts))
        return orders

    @cached_property
    def staged(self) -> bool:
        """Whether slabs are solved at Radau's nodes in time, which pays from two more coordinates on."""
        if self.clock is None or self.dimension <= 2 or len(self.groups) > 1 or self.manifest.remembers:
            return False
        local = not any(traced.branches or any(site.scattered for site in traced.sites) for traced in self.blocks)
        starts = [t for t in self.blocks if t.block.region and self.clock in t.block.region.pins]
        rates = any(orders[self.clock] for traced in starts for site in traced.sites for _, orders in site.needs)
        return local and not rates and self.orders[:, self.clock].max() == 1

    @cached_property
    def bends(self) -> bool:
        """Whether it is steady and, like elasticity, has mixed derivatives of several fields of the second order.

        An elastic body turns freely, so each patch must balance its torque as well as its forces. Any other such
        system, as of two anisotropic diffusions, only loses time by that.
        """
        needs = (need for traced in self.of_kind("equation") for site in traced.sites for need in site.needs)
        mixed = {field for field, orders in needs if np.count_nonzero(np.take(orders, self.frame.space)) > 1}
        return self.clock is None and len(mixed) > 1 and bool((self.orders.max(axis=1) == 2).all())

    @property
    def always_precise(self) -> bool:
        """Only QR can bear the weights that make a slender body bend rightly, and only in a plane is it cheap.

        A family with a shape is left out: with those weights, the fit over its members does not settle in time.
        """
        return self.bends and self.dimension == 2 and not (self.task.is_member and self.cutter.primitives)

    @cached_property
    def trajectory(self) -> int | None:
        """The one axis that the fields are differentiated by, if they are carried along it from a start."""
        along = np.flatnonzero(self.orders.any(axis=0)).tolist()
        return along[0] if len(along) == 1 and (self.clock is not None or self.orders.max() == 1) else None

    @cached_property
    def linear(self) -> bool:
        return self.manifest.linear and not self.manifest.inferred

    @cached_property
    def prior_scales(self) -> Array:
        """Each field's size as the spec suggests it, then 1 for each constant's variable."""
        fields = range(len(self.manifest.fields))
        return np.array([*(max(o.scale for o in self.manifest.outputs_of(f)) for f in fields), *map(bool, self.units)])

    def constants(self, variables: list[Tensor]) -> dict[str, Tensor]:
        entries = zip(self.manifest.inferred, variables, self.units, strict=True)
        return {entry.name: constant_value(entry, variable, unit) for entry, variable, unit in entries}

    def bare_tiler(self, axes: tuple[int, ...]) -> Tiler:
        """For points along axes that no field has."""
        if axes not in self._bare:
            self._bare[axes] = Tiler(Group(axes, ()), self.cutter)
        return self._bare[axes]

    def rules(self, level: int) -> Rules:
        """Quadrature for the problem's integrals. Each level doubles the nodes along a direction."""
        if level not in self._rules:
            panels = {name: panel_rule(self.task, self.cutter, name, own, level) for name, own in self._panels.items()}
            self._rules[level] = quadrature(self.task, level, panels)
        return self._rules[level]


def quadrature(task: Task, level: int, panels: Mapping[str, dict[str, Array]]) -> Rules:
    entries = task.manifest.quadrature
    rules = {name: task.domain.region(entry, entry["line"]).quadrature(level) for name, entry in entries.items()}
    rules |= panels
    if task.manifest.interval:
        # Gauss's rule in an angle crowds the nodes at both ends, where a memory kernel is singular.
        nodes, weights = gauss(_INTERVAL_NODES * 2**level)
        rule = panels.get("interval", {"points": (nodes + 1) / 2, "weights": weights})
        angles, weights = np.pi * rule["points"], rule["weights"]
        rules["interval"] = {"points": np.sin(angles / 2) ** 2, "weights": weights * np.pi / 2 * np.sin(angles)}
    return {name: {key: torch.as_tensor(part) for key, part in rule.items()} for name, rule in rules.items()}
