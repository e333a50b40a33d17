"""A family of solutions: the temperature along a cooling fin, for every fin parameter m in one training.

Compiled by pdec from fin_family.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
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


class Residuals(nn.Module):
    """The residual, left minus right, of `theta'' = m^2*theta` (fin_family.pde, line 6)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": d.theta_xx - d.m**2 * d.theta}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `theta'' = m^2*theta` (fin_family.pde, line 6)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde_x": d.theta_xxx - d.m**2 * d.theta_x}


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `theta(0, m) = 1` (fin_family.pde, line 7)."""
    return {"condition1": d.theta - 1}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `theta'(1, m) = 0` (fin_family.pde, line 8)."""
    return {"condition2": d.theta_x}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by `exact theta = cosh(m*(1 - x))/cosh(m)` (fin_family.pde, line 10).
    """
    return {"theta": torch.cosh(d.m * (1 - d.x)) / torch.cosh(d.m)}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from lines 7, 8 are built in."""
    net_, net_x = net.unbind(-1)
    theta = (d.x - d.x * (d.x - 1)) * net_ + 1 - d.x**2 * (d.x - 1) * net_x
    return torch.stack([theta], dim=-1)


def soft_ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields for `Problem(hard=False)`, which leaves to the loss what pdec built in above."""
    return net[..., :1]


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
    m = _coordinate(1)
    theta = _derivative(0)
    theta_x = _derivative(0, 0)
    theta_xx = _derivative(0, 0, 0)
    theta_xxx = _derivative(0, 0, 0, 0)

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
WEIGHTS = {"pde": 0.000475, "pde_x": 4.81e-08, "condition1": 1.08, "condition2": 0.11}

MANIFEST = {
    "version": 1,
    "name": "fin_family",
    "source": {
        "name": "fin_family.pde",
        "text": (
            "# A family of solutions: the temperature along a cooling fin, for every fin parameter m in one training.\n"
            "space x in [0, 1]\n"
            "vary m in [0.5, 10] log\n"
            "field theta(x, m)\n"
            "\n"
            "theta'' = m^2*theta\n"
            "theta(0, m) = 1\n"
            "theta'(1, m) = 0\n"
            "\n"
            "exact theta = cosh(m*(1 - x))/cosh(m)\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": 0.0, "high": 1.0, "line": 2},
        {"name": "m", "kind": "vary", "low": 0.5, "high": 10.0, "line": 3, "log": True},
    ],
    "fields": [{"name": "theta", "line": 4, "axes": [0, 1], "orders": [2, 0]}],
    "features": [0, 1],
    "layout": {
        "outputs": [{"field": 0, "offset": 1.0, "scale": 0.961}], "reads": [[0, []], [0, [0]]],
        "ansatz": {"theta": "(x - x*(x - 1))*net + 1 - x^2*(x - 1)*net_x"},
        "hard": ["condition1", "condition2"], "lifted": [0],
    },
    "linear": True,
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 6,
            "region": {"free": [0, 1]},
            "terms": [{"name": "pde", "line": 6}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 6, "of": "interior",
            "region": {"free": [0, 1]},
            "terms": [{"name": "pde_x", "line": 6, "of": "pde", "axis": 0}],
        },
        {
            "name": "boundary", "kind": "condition", "line": 7,
            "region": {"free": [1], "pins": [[0, 0.0]]},
            "terms": [{"name": "condition1", "line": 7, "hard": True}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 8,
            "region": {"free": [1], "pins": [[0, 1.0]]},
            "terms": [{"name": "condition2", "line": 8, "hard": True}],
        },
        {"name": "exact", "kind": "exact", "line": 10, "terms": [{"name": "theta", "line": 10}]},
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
        reads = [d.derivative(output, *axes) for output, axes in MANIFEST["layout"]["reads"]]
        return self.problem.ansatz(d, torch.stack(reads, dim=-1))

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
        features = [
            (points[..., 0] - 0.5) / 0.5,
            2 * torch.log(points[..., 1] / 0.5) / math.log(10 / 0.5) - 1,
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


# `pdec compile` replaces this file only while it matches its checksum: 0efe2e94b3471fb3
