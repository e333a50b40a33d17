"""A part from an STL file: a fin on a hot base loses heat to the air. Millimetres and watts.

Compiled by pdec from tapered_fin.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

k = 0.015
h = 0.0001
air = 20.0


class Residuals(nn.Module):
    """The residual, left minus right, of `lap(T) = 0` (tapered_fin.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": d.T_xx + d.T_yy + d.T_zz}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `lap(T) = 0` (tapered_fin.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "pde_x": d.T_xxx + d.T_xyy + d.T_xzz,
            "pde_y": d.T_xxy + d.T_yyy + d.T_yzz,
            "pde_z": d.T_xxz + d.T_yyz + d.T_zzz,
        }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `T = 80 on z = 0` (tapered_fin.pde, line 8)."""
    return {"condition1": d.T - 80}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `-k*dn(T) = h*(T - air) on boundary where z > 0` (tapered_fin.pde, line 9)."""
    return {"condition2": -k * (d.n_x * d.T_x + d.n_y * d.T_y + d.n_z * d.T_z) - h * (d.T - air)}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs."""
    return net


def boundary2_mask(points: Tensor) -> Tensor:
    z = points[..., 2]
    return -z < -2e-8


# From here on it is plumbing.


def _coordinate(axis: int) -> property:
    return property(lambda d: d.points[..., axis])


def _derivative(index: int, *axes: int) -> property:
    return property(lambda d: d.derivative(index, *axes))


def _normal(axis: int) -> property:
    return property(lambda d: d.normals[..., axis])


@dataclass
class Derivatives:
    """A model's fields and their derivatives at points of shape (..., coordinates), each computed when first read."""

    model: abc.Callable[[Tensor], Tensor]
    points: torch.Tensor
    normals: torch.Tensor | None = None

    x = _coordinate(0)
    y = _coordinate(1)
    z = _coordinate(2)
    T = _derivative(0)
    T_x = _derivative(0, 0)
    T_y = _derivative(0, 1)
    T_z = _derivative(0, 2)
    T_xx = _derivative(0, 0, 0)
    T_yy = _derivative(0, 1, 1)
    T_zz = _derivative(0, 2, 2)
    T_xxx = _derivative(0, 0, 0, 0)
    T_xxy = _derivative(0, 0, 0, 1)
    T_xxz = _derivative(0, 0, 0, 2)
    T_xyy = _derivative(0, 0, 1, 1)
    T_xzz = _derivative(0, 0, 2, 2)
    T_yyy = _derivative(0, 1, 1, 1)
    T_yyz = _derivative(0, 1, 1, 2)
    T_yzz = _derivative(0, 1, 2, 2)
    T_zzz = _derivative(0, 2, 2, 2)
    n_x = _normal(0)
    n_y = _normal(1)
    n_z = _normal(2)

    def derivative(self, index: int, *axes: int) -> Tensor:
        """The field of that index, differentiated by each of the axes."""
        with torch.enable_grad():
            return self._column(index, tuple(sorted(axes))).reshape(self.points.shape[:-1])

    @cached_property
    def _inputs(self) -> Tensor:
        rows = self.points.reshape(-1, self.points.shape[-1])
        return rows if rows.requires_grad else rows.detach().requires_grad_()

    @cached_property
    def _known(self) -> dict[tuple[int, ...], Tensor]:
        """The model's values, under (), and the gradient of each derivative that has been differentiated."""
        return {(): self.model(self._inputs).reshape(len(self._inputs), -1)}

    def _column(self, index: int, axes: tuple[int, ...]) -> Tensor:
        if not axes:
            return self._known[()][:, index]
        lower = (index, *axes[:-1])
        if lower not in self._known:
            self._known[lower] = _gradient(self._column(index, axes[:-1]), self._inputs)
        return self._known[lower][:, axes[-1]]


def _gradient(values: Tensor, points: Tensor) -> Tensor:
    if not values.requires_grad:
        return torch.zeros_like(points)
    return torch.autograd.grad(values.sum(), points, create_graph=True, materialize_grads=True)[0]


BLOCKS = {"interior": Residuals(), "gradients": GradientTerms(), "boundary": boundary, "boundary2": boundary2}

FUNCTIONS = {"boundary2_mask": boundary2_mask}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 45.4, "pde_x": 1.84, "pde_y": 0.662, "pde_z": 4.14, "condition1": 0.243, "condition2": 27800.0}

MANIFEST = {
    "version": 1,
    "name": "tapered_fin",
    "source": {
        "name": "tapered_fin.pde",
        "text": (
            "# A part from an STL file: a fin on a hot base loses heat to the air. Millimetres and watts.\n"
            "space x in [-10, 10], y in [-6, 6], z in [0, 30]\n"
            "domain mesh(\"data/tapered_fin.stl\")\n"
            "field T(x, y, z)\n"
            "const k = 0.015, h = 1e-4, air = 20\n"
            "\n"
            "lap(T) = 0\n"
            "T = 80 on z = 0\n"
            "-k*dn(T) = h*(T - air) on boundary where z > 0\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": -10.0, "high": 10.0, "line": 2},
        {"name": "y", "kind": "space", "low": -6.0, "high": 6.0, "line": 2},
        {"name": "z", "kind": "space", "low": 0.0, "high": 30.0, "line": 2},
    ],
    "fields": [{"name": "T", "line": 4, "axes": [0, 1, 2], "orders": [2, 2, 2]}],
    "features": [0, 1, 2],
    "layout": {"outputs": [{"field": 0, "offset": 80.0, "scale": 2.03}], "reads": [[0, []]]},
    "linear": True,
    "domain": {"kind": "mesh", "path": "data/tapered_fin.stl"},
    "domain_line": 3,
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 7,
            "region": {"free": [0, 1, 2]},
            "terms": [{"name": "pde", "line": 7}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 7, "of": "interior",
            "region": {"free": [0, 1, 2]},
            "terms": [
                {"name": "pde_x", "line": 7, "of": "pde", "axis": 0},
                {"name": "pde_y", "line": 7, "of": "pde", "axis": 1},
                {"name": "pde_z", "line": 7, "of": "pde", "axis": 2},
            ],
        },
        {
            "name": "boundary", "kind": "condition", "line": 8,
            "region": {"free": [0, 1, 2], "on": [{"kind": "face", "axis": 2, "value": 0.0, "text": "z = 0"}]},
            "terms": [{"name": "condition1", "line": 8}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 9,
            "region": {"free": [0, 1, 2], "on": [{"kind": "boundary"}], "where": "boundary2_mask"},
            "terms": [{"name": "condition2", "line": 9}],
        },
    ],
}


class Constrained(nn.Module):
    """A raw network as a model: from points to fields, in the spec's units, with the hard constraints built in."""

    def __init__(self, problem: Problem, net: nn.Module) -> None:
        super().__init__()
        if isinstance(net, Constrained):
            raise TypeError("this network is constrained already; pass the raw one")
        self.problem, self.net = problem, net

    def forward(self, points: Tensor) -> Tensor:
        d = Derivatives(self._outputs, points)
        return self.problem.ansatz(d, self._outputs(points))

    def _outputs(self, points: Tensor) -> Tensor:
        features = self.problem.features(points)
        raw = self.net(features)
        if raw.shape != (*points.shape[:-1], Problem.outputs):
            raise ValueError(f"the network must give {Problem.outputs} output(s) a point, not shape {list(raw.shape)}")
        return raw.new_tensor(self.problem.offsets) + raw.new_tensor(self.problem.scales) * raw


class Problem(nn.Module):
    """The problem, for any network from `inputs` scaled features to `outputs` reals.

    `hard=False` leaves to the loss the conditions that pdec would build in. `window` is the span of time that the
    features cover. `offsets` and `scales` turn the network's outputs into the spec's units.
    """

    inputs, outputs = 3, 1
    manifest, blocks, functions = MANIFEST, BLOCKS, FUNCTIONS
    Derivatives = Derivatives
    folder = Path(__file__).parent / "../specs"

    def __init__(
        self,
        hard: bool = True,
        window: tuple[float, float] | None = None,
        offsets: abc.Sequence[float] | None = None,
        scales: abc.Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.hard, self.window = hard, window
        layout = MANIFEST["layout"]
        offsets = [output["offset"] for output in layout["outputs"]] if offsets is None else offsets
        scales = [output["scale"] for output in layout["outputs"]] if scales is None else scales
        shaped = layout.get("given", []) + (layout.get("lifted", []) if hard else [])  # their ansatz sets their level
        pairs = zip(layout["outputs"], offsets, strict=True)
        self.offsets = [0.0 if output["field"] in shaped else float(offset) for output, offset in pairs]
        self.scales = [float(scale) for scale in scales]

    def features(self, points: Tensor) -> Tensor:
        """What the network sees: every coordinate on [-1, 1]."""
        features = [
            points[..., 0] / 10,
            points[..., 1] / 6,
            (points[..., 2] - 15) / 15,
        ]
        return torch.stack(features, dim=-1)

    def ansatz(self, d: Derivatives, net: Tensor) -> Tensor:
        """The fields, from the network's outputs in the spec's units."""
        return ansatz(d, net)

    def inferred(self) -> dict[str, Tensor]:
        """The inferred constants, by name."""
        return {}

    def constrain(self, net: nn.Module) -> Constrained:
        """The network as a model from points to fields, which meets the hard constraints whatever its weights."""
        return Constrained(self, net)

    def residuals(self, model: abc.Callable[[Tensor], Tensor], points: Tensor) -> dict[str, Tensor]:
        """The interior equations and their gradient terms, unweighted and in the spec's units."""
        d = Derivatives(model, points)
        interior = [block for block in MANIFEST["blocks"] if block["kind"] in ("equation", "gradient")]
        return {name: value for block in interior for name, value in BLOCKS[block["name"]](d).items()}

    def losses(self, net: nn.Module, batch: abc.Mapping[str, abc.Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """Each term's weighted mean square over its points in the batch."""
        model = self.constrain(net)
        like = next(model.net.parameters(), torch.empty(0))
        batch = {name: {key: value.to(like) for key, value in entry.items()} for name, entry in batch.items()}
        evaluated, losses = {}, {}
        for block in MANIFEST["blocks"]:
            if names := [term["name"] for term in block["terms"] if self._trains(block, term)]:
                source = block["name"] if block["name"] in batch else block.get("of", block["name"])
                sample = batch[source]
                if source not in evaluated:
                    evaluated[source] = Derivatives(model, sample["points"], normals=sample.get("normals"))
                values = BLOCKS[block["name"]](evaluated[source])
                for name in names:
                    losses[name] = (WEIGHTS[name] ** 0.5 * values[name]).abs().square().mean()
        return losses

    def forward(self, net: nn.Module, batch: abc.Mapping[str, abc.Mapping[str, Tensor]]) -> Tensor:
        """The whole loss of a raw network."""
        return sum(self.losses(net, batch).values())

    def _trains(self, block: dict, term: dict) -> bool:
        built_in = term.get("met") or (self.hard and term.get("hard"))
        return ("region" in block or block["kind"] == "data") and WEIGHTS[term["name"]] > 0 and not built_in


# `pdec compile` replaces this file only while it matches its checksum: 4ddfd2a2909e9a44
