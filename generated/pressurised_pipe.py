"""Elasticity: a quarter of a thick steel pipe under internal pressure, in plane strain. SI units.

Compiled by pdec from pressurised_pipe.pde; change that file, not this one. The mathematics comes first: in it `d.x`
is a coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

a = 0.05
b = 0.1
P = 5e7
lambda_ = 1.15e11
mu = 7.7e10


class Residuals(nn.Module):
    """The residual, left minus right, of `balance: div(stress) = 0` (pressurised_pipe.pde, line 11)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "balance1": lambda_ * d.v_xy + mu * (d.u_yy + d.v_xy) + (lambda_ + 2 * mu) * d.u_xx,
            "balance2": lambda_ * d.u_xy + mu * (d.u_xy + d.v_xx) + (lambda_ + 2 * mu) * d.v_yy,
        }


class GradientTerms(nn.Module):
    """Derivatives of the residual of `balance: div(stress) = 0` (pressurised_pipe.pde, line 11)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "balance1_x": mu * d.u_xyy + (lambda_ + mu) * d.v_xxy + (lambda_ + 2 * mu) * d.u_xxx,
            "balance1_y": mu * d.u_yyy + (lambda_ + mu) * d.v_xyy + (lambda_ + 2 * mu) * d.u_xxy,
            "balance2_x": mu * d.v_xxx + (lambda_ + mu) * d.u_xxy + (lambda_ + 2 * mu) * d.v_xyy,
            "balance2_y": mu * d.v_xxy + (lambda_ + mu) * d.u_xyy + (lambda_ + 2 * mu) * d.v_yyy,
        }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `dot(stress, normal) = -P*normal on bore` (pressurised_pipe.pde, line 12)."""
    c0 = lambda_ * (d.u_x + d.v_y)
    return {
        "condition1": mu * d.n_y * (d.u_y + d.v_x) + d.n_x * (2 * mu * d.u_x + c0) + P * d.n_x,
        "condition2": mu * d.n_x * (d.u_y + d.v_x) + d.n_y * (2 * mu * d.v_y + c0) + P * d.n_y,
    }


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `dot(stress, normal) = 0 on outside` (pressurised_pipe.pde, line 13)."""
    c0 = lambda_ * (d.u_x + d.v_y)
    return {
        "condition3": mu * d.n_y * (d.u_y + d.v_x) + d.n_x * (2 * mu * d.u_x + c0),
        "condition4": mu * d.n_x * (d.u_y + d.v_x) + d.n_y * (2 * mu * d.v_y + c0),
    }


def boundary3(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u = 0 on x = 0` (pressurised_pipe.pde, line 14)."""
    return {"condition5": d.u}


def boundary4(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `v = 0 on y = 0` (pressurised_pipe.pde, line 15)."""
    return {"condition6": d.v}


def boundary5(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `stress[0, 1] = 0 on x = 0, y = 0` (pressurised_pipe.pde, line 16)."""
    return {"condition7": mu * (d.u_y + d.v_x)}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by these statements of pressurised_pipe.pde.

    line 19: exact u = stretch*x
    line 20: exact v = stretch*y
    """
    stretch = P * a**2 * (b**2 / (mu * (d.x**2 + d.y**2)) + 1 / (lambda_ + mu)) / (2 * b**2 - 2 * a**2)
    return {
        "u": d.x * stretch,
        "v": d.y * stretch,
    }


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs."""
    return net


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
    n_x = _normal(0)
    n_y = _normal(1)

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
    "boundary3": boundary3,
    "boundary4": boundary4,
    "boundary5": boundary5,
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {
    "balance1": 2.8e-19,
    "balance2": 2.81e-19,
    "balance1_x": 2.84e-25,
    "balance1_y": 2.84e-25,
    "balance2_x": 2.85e-25,
    "balance2_y": 2.85e-25,
    "condition1": 6.19e-16,
    "condition2": 6.48e-16,
    "condition3": 6.19e-16,
    "condition4": 6.48e-16,
    "condition5": 31300000000.0,
    "condition6": 31800000000.0,
    "condition7": 2.85e-15,
}

MANIFEST = {
    "version": 1,
    "name": "pressurised_pipe",
    "source": {
        "name": "pressurised_pipe.pde",
        "text": (
            "# Elasticity: a quarter of a thick steel pipe under internal pressure, in plane strain. SI units.\n"
            "space x in [0, b], y in [0, b]\n"
            "shape bore = disk([0, 0], a)\n"
            "shape outside = disk([0, 0], b)\n"
            "domain (box & outside) - bore\n"
            "field u(x, y), v(x, y)\n"
            "const a = 0.05, b = 0.1, P = 5e7, lambda = 1.15e11, mu = 7.7e10\n"
            "let U = [u, v]\n"
            "let stress = lambda*div(U)*identity + mu*(grad(U) + transpose(grad(U)))\n"
            "\n"
            "balance: div(stress) = 0\n"
            "dot(stress, normal) = -P*normal on bore\n"
            "dot(stress, normal) = 0 on outside\n"
            "u = 0 on x = 0\n"
            "v = 0 on y = 0\n"
            "stress[0, 1] = 0 on x = 0, y = 0\n"
            "\n"
            "let stretch = P*a^2/(2*(b^2 - a^2))*(1/(lambda + mu) + b^2/(mu*(x^2 + y^2)))\n"
            "exact u = stretch*x\n"
            "exact v = stretch*y\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": 0.0, "high": 0.1, "line": 2},
        {"name": "y", "kind": "space", "low": 0.0, "high": 0.1, "line": 2},
    ],
    "fields": [
        {"name": "u", "line": 6, "axes": [0, 1], "orders": [2, 2]},
        {"name": "v", "line": 6, "axes": [0, 1], "orders": [2, 2]},
    ],
    "features": [0, 1],
    "layout": {
        "outputs": [{"field": 0, "offset": 0.0, "scale": 5.65e-06}, {"field": 1, "offset": 0.0, "scale": 5.61e-06}],
        "reads": [[0, []], [1, []]],
    },
    "linear": True,
    "domain": {
        "kind": "difference",
        "parts": [
            {"kind": "intersection", "parts": [{"kind": "box"}, {"kind": "ball", "centre": [0.0, 0.0], "radius": 0.1}]},
            {"kind": "ball", "centre": [0.0, 0.0], "radius": 0.05},
        ],
    },
    "domain_line": 5,
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 11,
            "region": {"free": [0, 1]},
            "terms": [{"name": "balance1", "line": 11}, {"name": "balance2", "line": 11}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 11, "of": "interior",
            "region": {"free": [0, 1]},
            "terms": [
                {"name": "balance1_x", "line": 11, "of": "balance1", "axis": 0},
                {"name": "balance1_y", "line": 11, "of": "balance1", "axis": 1},
                {"name": "balance2_x", "line": 11, "of": "balance2", "axis": 0},
                {"name": "balance2_y", "line": 11, "of": "balance2", "axis": 1},
            ],
        },
        {
            "name": "boundary", "kind": "condition", "line": 12,
            "region": {
                "free": [0, 1],
                "on": [
                    {"kind": "shape", "shape": {"kind": "ball", "centre": [0.0, 0.0], "radius": 0.05}, "text": "bore"},
                ],
            },
            "terms": [{"name": "condition1", "line": 12}, {"name": "condition2", "line": 12}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 13,
            "region": {
                "free": [0, 1],
                "on": [
                    {
                        "kind": "shape",
                        "shape": {"kind": "ball", "centre": [0.0, 0.0], "radius": 0.1},
                        "text": "outside",
                    },
                ],
            },
            "terms": [{"name": "condition3", "line": 13}, {"name": "condition4", "line": 13}],
        },
        {
            "name": "boundary3", "kind": "condition", "line": 14,
            "region": {"free": [0, 1], "on": [{"kind": "face", "axis": 0, "value": 0.0, "text": "x = 0"}]},
            "terms": [{"name": "condition5", "line": 14}],
        },
        {
            "name": "boundary4", "kind": "condition", "line": 15,
            "region": {"free": [0, 1], "on": [{"kind": "face", "axis": 1, "value": 0.0, "text": "y = 0"}]},
            "terms": [{"name": "condition6", "line": 15}],
        },
        {
            "name": "boundary5", "kind": "condition", "line": 16,
            "region": {
                "free": [0, 1],
                "on": [
                    {"kind": "face", "axis": 0, "value": 0.0, "text": "x = 0"},
                    {"kind": "face", "axis": 1, "value": 0.0, "text": "y = 0"},
                ],
            },
            "terms": [{"name": "condition7", "line": 16}],
        },
        {"name": "exact", "kind": "exact", "line": 19, "terms": [{"name": "u", "line": 19}, {"name": "v", "line": 20}]},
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

    inputs, outputs = 2, 2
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
            (points[..., 0] - 0.05) / 0.05,
            (points[..., 1] - 0.05) / 0.05,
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


# `pdec compile` replaces this file only while it matches its checksum: 6debaaf0e8ca47ef
