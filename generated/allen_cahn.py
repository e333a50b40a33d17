"""Allen-Cahn equation: two phases form, divided by sharp walls.

Compiled by pdec from allen_cahn.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

import math
from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

D = 0.001


class Residuals(nn.Module):
    """The residual, left minus right, of `u_t = D*u_xx + 5*(u - u^3)` (allen_cahn.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": d.u_t - D * d.u_xx - 5 * d.u + 5 * d.u**3}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `u_t = D*u_xx + 5*(u - u^3)` (allen_cahn.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        c0 = 15 * d.u**2 - 5
        return {
            "pde_x": d.u_xt - D * d.u_xxx + c0 * d.u_x,
            "pde_t": d.u_tt - D * d.u_xxt + c0 * d.u_t,
        }


def initial(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(x, 0) = x^2*cos(pi*x)` (allen_cahn.pde, line 8)."""
    return {"condition1": d.u - d.x**2 * torch.cos(math.pi * d.x)}


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(-1, t) = u(1, t) = -1`, at x = -1 (allen_cahn.pde, line 9)."""
    return {"condition2": d.u + 1}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(-1, t) = u(1, t) = -1`, at x = 1 (allen_cahn.pde, line 9)."""
    return {"condition3": d.u + 1}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from lines 8, 9 are built in."""
    net = net[..., 0]
    u = d.t * (1 - d.x**2) * net + d.x**2 * torch.cos(math.pi * d.x)
    return torch.stack([u], dim=-1)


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
    t = _coordinate(1)
    u = _derivative(0)
    u_x = _derivative(0, 0)
    u_t = _derivative(0, 1)
    u_xx = _derivative(0, 0, 0)
    u_xt = _derivative(0, 0, 1)
    u_tt = _derivative(0, 1, 1)
    u_xxx = _derivative(0, 0, 0, 0)
    u_xxt = _derivative(0, 0, 0, 1)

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
    "initial": initial,
    "boundary": boundary,
    "boundary2": boundary2,
}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 0.15, "pde_x": 1.2e-05, "pde_t": 1.52e-05, "condition1": 3.59, "condition2": 3.59, "condition3": 3.59}

MANIFEST = {
    "version": 1,
    "name": "allen_cahn",
    "source": {
        "name": "allen_cahn.pde",
        "text": (
            "# Allen-Cahn equation: two phases form, divided by sharp walls.\n"
            "space x in [-1, 1]\n"
            "time  t in [0, 1]\n"
            "field u(x, t)\n"
            "const D = 0.001\n"
            "\n"
            "u_t = D*u_xx + 5*(u - u^3)\n"
            "u(x, 0) = x^2*cos(pi*x)\n"
            "u(-1, t) = u(1, t) = -1\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": -1.0, "high": 1.0, "line": 2},
        {"name": "t", "kind": "time", "low": 0.0, "high": 1.0, "line": 3},
    ],
    "start": 0.0,
    "marches": True,
    "fields": [{"name": "u", "line": 4, "axes": [0, 1], "orders": [2, 1]}],
    "features": [0, 1],
    "layout": {
        "outputs": [{"field": 0, "offset": -0.472, "scale": 0.528}], "reads": [[0, []]],
        "ansatz": {"u": "t*(1 - x^2)*net + x^2*cos(pi*x)"},
        "hard": ["condition1", "condition2", "condition3"], "lifted": [0],
    },
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 7,
            "region": {"free": [0, 1]},
            "terms": [{"name": "pde", "line": 7}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 7, "of": "interior",
            "region": {"free": [0, 1]},
            "terms": [
                {"name": "pde_x", "line": 7, "of": "pde", "axis": 0},
                {"name": "pde_t", "line": 7, "of": "pde", "axis": 1},
            ],
        },
        {
            "name": "initial", "kind": "condition", "line": 8,
            "region": {"free": [0], "pins": [[1, 0.0]]},
            "terms": [{"name": "condition1", "line": 8, "hard": True}],
        },
        {
            "name": "boundary", "kind": "condition", "line": 9,
            "region": {"free": [1], "pins": [[0, -1.0]]},
            "terms": [{"name": "condition2", "line": 9, "hard": True}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 9,
            "region": {"free": [1], "pins": [[0, 1.0]]},
            "terms": [{"name": "condition3", "line": 9, "hard": True}],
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

    inputs, outputs = 2, 1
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
        start, end = self.window or (0.0, 1.0)
        features = [
            points[..., 0],
            (2 * points[..., 1] - start - end) / (end - start),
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
                    losses[name] = (WEIGHTS[name] ** 0.5 * values[name]).abs().square().mean()
        return losses

    def forward(self, net: nn.Module, batch: abc.Mapping[str, abc.Mapping[str, Tensor]]) -> Tensor:
        """The whole loss of a raw network."""
        return sum(self.losses(net, batch).values())

    def _trains(self, block: dict, term: dict) -> bool:
        built_in = term.get("met") or (self.hard and term.get("hard"))
        return ("region" in block or block["kind"] == "data") and WEIGHTS[term["name"]] > 0 and not built_in


# `pdec compile` replaces this file only while it matches its checksum: 9aed4611e473b4cd
