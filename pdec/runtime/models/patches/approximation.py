"""A trained tree of patches as one differentiable module, however many slabs of time it took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from pdec.runtime.models.approximation import Approximation, Boxes
from pdec.runtime.models.patches.basis import legendre
from pdec.runtime.models.patches.groups import materials_of
from pdec.runtime.models.patches.mesh import Nodes, descend
from pdec.runtime.models.patches.tiling import nearest
from pdec.runtime.models.patches.tracing import traced_patches
from pdec.runtime.models.singular import singular_parts
from pdec.runtime.module import Problem, manifest_of
from pdec.runtime.records import record
from pdec.runtime.task import UserNet
from pdec.runtime.tuning import CACHED, ROUGH


@record("patch group")
@dataclass(frozen=True)
class StoredGroup:
    """The patches of fields that share them. Boxes are in unit coordinates, in which the spec's box is [0, 1].

    The tree is as in `Nodes`, and `table` (leaves, materials) gives a patch or -1. A patch spans `width` from `low`;
    its width in time is negative if time runs backward. `indices` (features, D) are the features' degrees, and
    `weights` is (patches, components, features).
    """

    components: Sequence[Sequence[int]]  # each a field, and 1 for its imaginary part
    depth: int
    axis: Tensor
    position: Tensor
    branches: Tensor
    leaf: Tensor
    table: Tensor
    material: Tensor
    low: Tensor
    width: Tensor
    indices: Tensor
    weights: Tensor


class Patches(nn.Module):
    """A `StoredGroup` as a module, from points in unit coordinates and their materials to its components."""

    def __init__(self, stored: StoredGroup) -> None:
        super().__init__()
        self.components, self.depth = [tuple(component) for component in stored.components], stored.depth
        self.weights = nn.Parameter(stored.weights.clone(), requires_grad=False)
        self.degrees = stored.indices.amax(0).tolist()
        self.has_gaps = bool(stored.table.min() < 0)
        for name, value in vars(stored).items():
            if isinstance(value, Tensor) and name != "weights":
                self.register_buffer(name, value)

    def __getattr__(self, name: str) -> Any:  # for the type checker, which cannot know the buffers
        return super().__getattr__(name)

    def stored(self) -> StoredGroup:
        return StoredGroup(**{entry.name: getattr(self, entry.name) for entry in fields(StoredGroup)})

    def locate(self, unit: Tensor, materials: Tensor) -> Tensor:
        leaves = descend(Nodes(self.axis, self.position, self.branches, self.leaf), self.depth, unit)
        patches = self.table[leaves, materials.clamp(0, self.table.shape[1] - 1)]
        if self.has_gaps and (lost := patches < 0).any():
            ends = self.low, self.low + self.width
            found = nearest(unit[lost], materials[lost], torch.minimum(*ends), torch.maximum(*ends), self.material)
            patches = patches.masked_scatter(lost, found)
        return patches

    def values(self, unit: Tensor, patches: Tensor) -> Tensor:
        """(N, components), each point by the given patch."""
        # A patch is followed a little past its box, for a sliver that has no patch of its own.
        low, width = self.low.index_select(0, patches), self.width.index_select(0, patches)
        local = (2 * (unit - low) / width - 1).clamp(-1 - ROUGH, 1 + ROUGH)
        tables = torch.stack(legendre(local.T.contiguous(), max(self.degrees)), dim=1)  # points last: rows copy quickly
        factors = (tables[axis].index_select(0, self.indices[:, axis]) for axis in range(len(self.degrees)))
        return (self.weights.index_select(0, patches) * reduce(torch.mul, factors).T[:, None]).sum(-1)

    def forward(self, unit: Tensor, materials: Tensor) -> Tensor:
        patches, size = self.locate(unit.detach(), materials), max(CACHED // 2 // self.weights[0].numel(), 1)
        return torch.cat([self.values(*part) for part in zip(unit.split(size), patches.split(size), strict=True)])


class PatchApproximation(Approximation):
    """`times` are the earliest and the latest of a march."""

    network = "patches"

    def __init__(
        self,
        problem: Problem,
        groups: Sequence[StoredGroup],
        constants: Mapping[str, float],
        times: Sequence[float] | None,
        level: int = 0,
    ) -> None:
        super().__init__(problem, level)
        self.groups = nn.ModuleList(map(Patches, groups))
        self._constants, self._times, self._manifest = dict(constants), times, manifest_of(problem)

    @property
    def parts(self) -> list[Patches]:
        return [group for group in self.groups if isinstance(group, Patches)]

    def weights_at_a_point(self) -> int:
        return sum(group.weights[0].numel() for group in self.parts)

    def covered_times(self) -> tuple[float, float] | None:
        return (self._times[0], self._times[1]) if self._times else None

    def constants(self) -> dict[str, Tensor]:
        return {name: self.parts[0].weights.new_tensor(value) for name, value in self._constants.items()}

    def forward(self, points: Tensor) -> Tensor:
        flat = points.reshape(-1, points.shape[-1])
        unit, materials = self.unit(flat)
        found = [group(unit, materials[:, group.components[0][0]]) for group in self.parts]
        return self._whole(self.fields(found), flat).reshape(*points.shape[:-1], len(self._manifest.fields))

    def traceable(self, points: Tensor) -> Tensor:
        unit, materials = self.unit(points)
        located = ((group, traced_patches(group, unit, materials[:, group.components[0][0]])) for group in self.parts)
        return self._whole(self.fields([group.values(unit, patches) for group, patches in located]), points)

    def _whole(self, fields: Tensor, points: Tensor) -> Tensor:
        singular = self._manifest.layout.singular
        return fields + singular_parts(self.problem, points, self.constants()) if singular else fields

    def patches(self) -> list[Boxes]:
        return [
            Boxes(sorted({field for field, _ in group.components}), *np.sort(ends.double().numpy(force=True), axis=0))
            for group in self.parts
            for ends in [torch.stack([group.low, group.low + group.width])]
        ]

    def unit(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The points in unit coordinates, with periodic ones wrapped, and their materials (N, fields)."""
        units, wrapped = [], []
        for column, c in zip(points.unbind(1), self._manifest.coordinates, strict=True):
            share = (
                (column / c.low).log() / points.new_tensor(c.high / c.low).log()
                if c.log
                else (column - c.low) / (c.high - c.low)
            )
            turns = torch.where((share - 0.5).abs() > 0.5, share.floor(), 0).detach() if c.periodic else 0
            units.append(share - turns)
            wrapped.append(column.detach() - turns * (c.high - c.low))
        return torch.stack(units, dim=1), materials_of(self.problem, self._manifest, torch.stack(wrapped, dim=1))

    def fields(self, found: Sequence[Tensor]) -> Tensor:
        """(N, fields) from each group's components."""
        pairs = zip(self.parts, found, strict=True)
        columns = {
            component: values[:, rank] for group, values in pairs for rank, component in enumerate(group.components)
        }
        real = torch.stack([columns[index, 0] for index in range(len(self._manifest.fields))], dim=1)
        if not any(field.complex for field in self._manifest.fields):
            return real
        imaginary = [columns.get((index, 1), 0 * real[:, index]) for index in range(real.shape[1])]
        return torch.complex(real, torch.stack(imaginary, dim=1))

    def stored(self) -> dict[str, Any]:
        return {"groups": [group.stored() for group in self.parts], "constants": self._constants, "times": self._times}

    @classmethod
    def from_stored(cls, problem: Problem, stored: Mapping[str, Any], net: UserNet | None) -> Self:
        return cls(problem, stored["groups"], stored["constants"], stored["times"], stored["level"])
