"""Navier-Stokes in two dimensions: the steady wake of a row of bars (Kovasznay flow).

Compiled by pdec from kovasznay.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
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

nu = 0.05
m = 1 / (2 * nu) - math.sqrt(1 / (4 * nu**2) + 4 * math.pi**2)


class Residuals(nn.Module):
    """The residual, left minus right, of these statements of kovasznay.pde.

    line 9: momentum: dot(U, grad(U)) = -grad(p) + nu*lap(U)
    line 10: mass: div(U) = 0
    """

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "momentum1": d.p_x + d.u * d.u_x + d.v * d.u_y - nu * (d.u_xx + d.u_yy),
            "momentum2": d.p_y + d.u * d.v_x + d.v * d.v_y - nu * (d.v_xx + d.v_yy),
            "mass": d.u_x + d.v_y,
        }


class GradientTerms(nn.Module):
    """Derivatives of the residual of these statements of kovasznay.pde.

    line 9: momentum: dot(U, grad(U)) = -grad(p) + nu*lap(U)
    line 10: mass: div(U) = 0
    """

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "momentum1_x": d.p_xx + d.u * d.u_xx + d.v * d.u_xy + d.u_y * d.v_x + d.u_x**2 - nu * (d.u_xxx + d.u_xyy),
            "momentum1_y": (
                d.p_xy + d.u * d.u_xy + d.v * d.u_yy + d.u_x * d.u_y + d.u_y * d.v_y - nu * (d.u_xxy + d.u_yyy)
            ),
            "momentum2_x": (
                d.p_xy + d.u * d.v_xx + d.v * d.v_xy + d.u_x * d.v_x + d.v_x * d.v_y - nu * (d.v_xxx + d.v_xyy)
            ),
            "momentum2_y": d.p_yy + d.u * d.v_xy + d.v * d.v_yy + d.u_y * d.v_x + d.v_y**2 - nu * (d.v_xxy + d.v_yyy),
            "mass_x": d.u_xx + d.v_xy,
            "mass_y": d.u_xy + d.v_yy,
        }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `U = wake on boundary` (kovasznay.pde, line 11)."""
    c0 = torch.exp(m * d.x)
    return {
        "condition1": d.u + c0 * torch.cos(2 * math.pi * d.y) - 1,
        "condition2": d.v - m * c0 * torch.sin(2 * math.pi * d.y) / (2 * math.pi),
    }


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `p(0, 0) = 0` (kovasznay.pde, line 12)."""
    return {"condition3": d.p}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by these statements of kovasznay.pde.

    line 14: exact u = wake[0]
    line 15: exact v = wake[1]
    line 16: exact p = (1 - exp(2*m*x))/2
    """
    c0 = torch.exp(m * d.x)
    return {
        "u": 1 - c0 * torch.cos(2 * math.pi * d.y),
        "v": m * c0 * torch.sin(2 * math.pi * d.y) / (2 * math.pi),
        "p": 0.5 - torch.exp(2 * m * d.x) / 2,
    }


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 11 are built in."""
    net_u, net_v, net_p = net.unbind(-1)
    c0 = 1 - d.x
    c1 = 1 - 4 * d.y**2
    c2 = torch.cos(2 * math.pi * d.y)
    c3 = math.exp(-m / 2) * c2
    u = (
        16 * (d.x + 0.5) * c0 * c1 * net_u / 9 + torch.exp(m * d.x) - c3
        - 2 * (math.exp(m) - math.exp(-m / 2)) * (d.x + 0.5) / 3 + 2 * (d.x + 0.5) * (c3 - math.exp(m) * c2) / 3
        - math.exp(-m / 2) + 1
    )
    c4 = torch.sin(2 * math.pi * d.y)
    c5 = m * math.exp(-m / 2) * c4 / (2 * math.pi)
    v = 16 * (d.x + 0.5) * c0 * c1 * net_v / 9 + c5 + 2 * (d.x + 0.5) * (m * math.exp(m) * c4 / (2 * math.pi) - c5) / 3
    return torch.stack([u, v, net_p], dim=-1)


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
    y = _coordinate(1)
    u = _derivative(0)
    u_x = _derivative(0, 0)
    u_y = _derivative(0, 1)
    u_xx = _derivative(0, 0, 0)
    u_xy = _derivative(0, 0, 1)
    u_yy = _derivative(0, 1, 1)
    u_xxx = _derivative(0, 0, 0, 0)
    u_xxy = _derivative(0, 0, 0, 1)
    u_xyy = _derivative(0, 0, 1, 1)
    u_yyy = _derivative(0, 1, 1, 1)
    v = _derivative(1)
    v_x = _derivative(1, 0)
    v_y = _derivative(1, 1)
    v_xx = _derivative(1, 0, 0)
    v_xy = _derivative(1, 0, 1)
    v_yy = _derivative(1, 1, 1)
    v_xxx = _derivative(1, 0, 0, 0)
    v_xxy = _derivative(1, 0, 0, 1)
    v_xyy = _derivative(1, 0, 1, 1)
    v_yyy = _derivative(1, 1, 1, 1)
    p = _derivative(2)
    p_x = _derivative(2, 0)
    p_y = _derivative(2, 1)
    p_xx = _derivative(2, 0, 0)
    p_xy = _derivative(2, 0, 1)
    p_yy = _derivative(2, 1, 1)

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
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {
    "momentum1": 0.0036,
    "momentum2": 0.0236,
    "mass": 0.0255,
    "momentum1_x": 8.2e-07,
    "momentum1_y": 8.65e-08,
    "momentum2_x": 5.39e-06,
    "momentum2_y": 5.68e-07,
    "mass_x": 5.82e-06,
    "mass_y": 6.14e-07,
    "condition1": 0.186,
    "condition2": 2.33,
    "condition3": 1.88,
}

MANIFEST = {
    "version": 1,
    "name": "kovasznay",
    "source": {
        "name": "kovasznay.pde",
        "text": (
            "# Navier-Stokes in two dimensions: the steady wake of a row of bars (Kovasznay flow).\n"
            "space x in [-0.5, 1], y in [-0.5, 0.5]\n"
            "field u(x, y), v(x, y), p(x, y)\n"
            "const nu = 1/20\n"
            "const m = 1/(2*nu) - sqrt(1/(2*nu)^2 + 4*pi^2)\n"
            "let U = [u, v]\n"
            "let wake = [1 - exp(m*x)*cos(2*pi*y), m/(2*pi)*exp(m*x)*sin(2*pi*y)]\n"
            "\n"
            "momentum: dot(U, grad(U)) = -grad(p) + nu*lap(U)\n"
            "mass: div(U) = 0\n"
            "U = wake on boundary\n"
            "p(0, 0) = 0\n"
            "\n"
            "exact u = wake[0]\n"
            "exact v = wake[1]\n"
            "exact p = (1 - exp(2*m*x))/2\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": -0.5, "high": 1.0, "line": 2},
        {"name": "y", "kind": "space", "low": -0.5, "high": 0.5, "line": 2},
    ],
    "fields": [
        {"name": "u", "line": 3, "axes": [0, 1], "orders": [2, 2]},
        {"name": "v", "line": 3, "axes": [0, 1], "orders": [2, 2]},
        {"name": "p", "line": 3, "axes": [0, 1], "orders": [1, 1]},
    ],
    "features": [0, 1],
    "layout": {
        "outputs": [
            {"field": 0, "offset": 1.05, "scale": 2.32},
            {"field": 1, "offset": 0.031, "scale": 0.655},
            {"field": 2, "offset": 0.0, "scale": 0.729},
        ],
        "reads": [[0, []], [1, []], [2, []]],
        "ansatz": {
            "u": (
                "16*(x + 0.5)*(1 - x)*(1 - 4*y^2)*net/9 + exp(m*x) - exp(-m/2)*cos(2*pi*y) - 2*(exp(m) - exp(-m/2))*(x "
                "+ 0.5)/3 + 2*(x + 0.5)*(exp(-m/2)*cos(2*pi*y) - exp(m)*cos(2*pi*y))/3 - exp(-m/2) + 1"
            ),
            "v": (
                "16*(x + 0.5)*(1 - x)*(1 - 4*y^2)*net/9 + m*exp(-m/2)*sin(2*pi*y)/(2*pi) + 2*(x + 0.5)*(m*exp(m)*sin(2*"
                "pi*y)/(2*pi) - m*exp(-m/2)*sin(2*pi*y)/(2*pi))/3"
            ),
        },
        "hard": ["condition1", "condition2"], "lifted": [0, 1],
    },
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 9,
            "region": {"free": [0, 1]},
            "terms": [{"name": "momentum1", "line": 9}, {"name": "momentum2", "line": 9}, {"name": "mass", "line": 10}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 9, "of": "interior",
            "region": {"free": [0, 1]},
            "terms": [
                {"name": "momentum1_x", "line": 9, "of": "momentum1", "axis": 0},
                {"name": "momentum1_y", "line": 9, "of": "momentum1", "axis": 1},
                {"name": "momentum2_x", "line": 9, "of": "momentum2", "axis": 0},
                {"name": "momentum2_y", "line": 9, "of": "momentum2", "axis": 1},
                {"name": "mass_x", "line": 10, "of": "mass", "axis": 0},
                {"name": "mass_y", "line": 10, "of": "mass", "axis": 1},
            ],
        },
        {
            "name": "boundary", "kind": "condition", "line": 11,
            "region": {"free": [0, 1], "on": [{"kind": "boundary"}]},
            "terms": [
                {"name": "condition1", "line": 11, "hard": True},
                {"name": "condition2", "line": 11, "hard": True},
            ],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 12,
            "region": {"free": [], "pins": [[0, 0.0], [1, 0.0]]},
            "terms": [{"name": "condition3", "line": 12}],
        },
        {
            "name": "exact", "kind": "exact", "line": 14,
            "terms": [{"name": "u", "line": 14}, {"name": "v", "line": 15}, {"name": "p", "line": 16}],
        },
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

    inputs, outputs = 2, 3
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
            (points[..., 0] - 0.25) / 0.75,
            points[..., 1] / 0.5,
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


# `pdec compile` replaces this file only while it matches its checksum: 5ee688cc53a8c3ce
