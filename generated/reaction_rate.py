"""An unknown function: the reaction rate k(x), from the concentration at eight sensors.

Compiled by pdec from reaction_rate.pde; change that file, not this one. The mathematics comes first: in it `d.x` is
a coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

import math
from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

lambda_ = 0.01


class Residuals(nn.Module):
    """The residual, left minus right, of `lambda*u'' - k*u = sin(2*pi*x)` (reaction_rate.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": lambda_ * d.u_xx - d.k * d.u - torch.sin(2 * math.pi * d.x)}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `lambda*u'' - k*u = sin(2*pi*x)` (reaction_rate.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde_x": lambda_ * d.u_xxx - d.k * d.u_x - d.u * d.k_x - 2 * math.pi * torch.cos(2 * math.pi * d.x)}


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(0) = u(1) = 0`, at x = 0 (reaction_rate.pde, line 8)."""
    return {"condition1": d.u}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(0) = u(1) = 0`, at x = 1 (reaction_rate.pde, line 8)."""
    return {"condition2": d.u}


def data_u(d: Derivatives) -> dict[str, Tensor]:
    """The model's value of what is measured in `data
    \"data/reaction_rate.csv\"` (reaction_rate.pde, line 5).
    """
    return {"data_u": d.u}


def reference_u(d: Derivatives) -> dict[str, Tensor]:
    """The model's value of what is tabulated in `reference
    \"data/reaction_rate_reference.csv\"` (reaction_rate.pde,
    line 11).
    """
    return {"reference_u": d.u}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by `exact k = 0.1 + exp(-(x - 0.5)^2/(2*0.15^2))` (reaction_rate.pde,
    line 10).
    """
    return {"k": torch.exp(-200 * (d.x - 0.5)**2 / 9) + 0.1}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 8 are built in."""
    net_u, net_k = net.unbind(-1)
    u = 4 * d.x * (1 - d.x) * net_u
    return torch.stack([u, net_k], dim=-1)


def soft_ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields for `Problem(hard=False)`, which leaves to the loss what pdec built in above."""
    return net


# From here on it is plumbing.


def _coordinate(axis: int) -> property:
    return property(lambda d: d.points[..., axis])


def _derivative(index: int, *axes: int) -> property:
    return property(lambda d: d.derivative(index, *axes))


@dataclass
class Derivatives:
    """A model's fields and their derivatives at points of shape (..., coordinates), each computed when first read."""

    model: abc.Callable[[Tensor], Tensor]
    points: torch.Tensor

    x = _coordinate(0)
    u = _derivative(0)
    u_x = _derivative(0, 0)
    u_xx = _derivative(0, 0, 0)
    u_xxx = _derivative(0, 0, 0, 0)
    k = _derivative(1)
    k_x = _derivative(1, 0)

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


BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "boundary": boundary,
    "boundary2": boundary2,
    "data_u": data_u,
    "reference_u": reference_u,
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 0.992, "pde_x": 2.51e-05, "condition1": 0.574, "condition2": 0.574, "data_u": 0.574}

MANIFEST = {
    "version": 1,
    "name": "reaction_rate",
    "source": {
        "name": "reaction_rate.pde",
        "text": (
            "# An unknown function: the reaction rate k(x), from the concentration at eight sensors.\n"
            "space x in [0, 1]\n"
            "field u(x), k(x)\n"
            "const lambda = 0.01\n"
            "data \"data/reaction_rate.csv\"\n"
            "\n"
            "lambda*u'' - k*u = sin(2*pi*x)\n"
            "u(0) = u(1) = 0\n"
            "\n"
            "exact k = 0.1 + exp(-(x - 0.5)^2/(2*0.15^2))\n"
            "reference \"data/reaction_rate_reference.csv\"\n"
        ),
    },
    "coordinates": [{"name": "x", "kind": "space", "low": 0.0, "high": 1.0, "line": 2}],
    "fields": [
        {"name": "u", "line": 3, "axes": [0], "orders": [2]},
        {"name": "k", "line": 3, "axes": [0], "orders": [0], "coefficient": True},
    ],
    "features": [0],
    "layout": {
        "outputs": [{"field": 0, "offset": 0.0, "scale": 1.32}, {"field": 1, "offset": 0.0, "scale": 0.666}],
        "reads": [[0, []], [1, []]],
        "ansatz": {"u": "4*x*(1 - x)*net"},
        "hard": ["condition1", "condition2"], "lifted": [0],
    },
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 7,
            "region": {"free": [0]},
            "terms": [{"name": "pde", "line": 7}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 7, "of": "interior",
            "region": {"free": [0]},
            "terms": [{"name": "pde_x", "line": 7, "of": "pde", "axis": 0}],
        },
        {
            "name": "boundary", "kind": "condition", "line": 8,
            "region": {"free": [], "pins": [[0, 0.0]]},
            "terms": [{"name": "condition1", "line": 8, "hard": True}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 8,
            "region": {"free": [], "pins": [[0, 1.0]]},
            "terms": [{"name": "condition2", "line": 8, "hard": True}],
        },
        {
            "name": "data_u", "kind": "data", "line": 5,
            "table": {"path": "data/reaction_rate.csv", "headings": {"x": "x"}, "heading": "u", "noise": None},
            "terms": [{"name": "data_u", "line": 5}],
        },
        {
            "name": "reference_u", "kind": "reference", "line": 11,
            "table": {
                "path": "data/reaction_rate_reference.csv",
                "headings": {"x": "x"},
                "heading": "u", "noise": None,
            },
            "terms": [{"name": "reference_u", "line": 11}],
        },
        {"name": "exact", "kind": "exact", "line": 10, "terms": [{"name": "k", "line": 10}]},
    ],
}


class Constrained(nn.Module):
    """A raw network as a model: from points to fields, in the spec's units, with the hard constraints built in."""

    def __init__(self, problem: Problem, net: nn.Module | abc.Mapping[str, nn.Module]) -> None:
        super().__init__()
        if isinstance(net, Constrained):
            raise TypeError("this network is constrained already; pass the raw one")
        self.separate = isinstance(net, abc.Mapping | nn.ModuleDict)
        self.problem = problem
        self.net = nn.ModuleList(net[entry["name"]] for entry in MANIFEST["fields"]) if self.separate else net

    def forward(self, points: Tensor) -> Tensor:
        d = Derivatives(self._outputs, points)
        return self.problem.ansatz(d, self._outputs(points))

    def _outputs(self, points: Tensor) -> Tensor:
        features = self.problem.features(points)
        if self.separate:
            axes = MANIFEST["features"]
            own = ([i for i, axis in enumerate(axes) if axis in entry["axes"]] for entry in MANIFEST["fields"])
            raw = torch.cat([net(features[..., i]) for net, i in zip(self.net, own, strict=True)], dim=-1)
        else:
            raw = self.net(features)
        if raw.shape != (*points.shape[:-1], Problem.outputs):
            raise ValueError(f"the network must give {Problem.outputs} output(s) a point, not shape {list(raw.shape)}")
        return raw.new_tensor(self.problem.offsets) + raw.new_tensor(self.problem.scales) * raw


class Problem(nn.Module):
    """The problem, for any network from `inputs` scaled features to `outputs` reals.

    `hard=False` leaves to the loss the conditions that pdec would build in. `window` is the span of time that the
    features cover. `offsets` and `scales` turn the network's outputs into the spec's units.
    """

    inputs, outputs = 1, 2
    manifest, blocks, functions = MANIFEST, BLOCKS, {}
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
            (points[..., 0] - 0.5) / 0.5,
        ]
        return torch.stack(features, dim=-1)

    def ansatz(self, d: Derivatives, net: Tensor) -> Tensor:
        """The fields, from the network's outputs in the spec's units."""
        return ansatz(d, net) if self.hard else soft_ansatz(d, net)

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
                    evaluated[source] = Derivatives(model, sample["points"])
                values = BLOCKS[block["name"]](evaluated[source])
                for name in names:
                    misfit = values[name] - sample["readings"] if block["kind"] == "data" else values[name]
                    losses[name] = (WEIGHTS[name] ** 0.5 * misfit).abs().square().mean()
        return losses

    def forward(self, net: nn.Module, batch: abc.Mapping[str, abc.Mapping[str, Tensor]]) -> Tensor:
        """The whole loss of a raw network."""
        return sum(self.losses(net, batch).values())

    def _trains(self, block: dict, term: dict) -> bool:
        built_in = term.get("met") or (self.hard and term.get("hard"))
        return ("region" in block or block["kind"] == "data") and WEIGHTS[term["name"]] > 0 and not built_in


# `pdec compile` replaces this file only while it matches its checksum: 6b61bcd86397bf76
