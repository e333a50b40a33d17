"""Flow in a porous channel (Brinkman-Forchheimer): viscosity and permeability, from five velocities.

Compiled by pdec from brinkman_both.pde; change that file, not this one. The mathematics comes first: in it `d.x` is
a coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

import math
from collections import abc
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

H = 1.0
nu = 0.001
epsilon = 0.4
g = 1.0


class Residuals(nn.Module):
    """The residual, left minus right, of `-nu_e/epsilon*u'' + nu/K*u = g` (brinkman_both.pde, line 9)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": nu * d.u / d.K - d.nu_e * d.u_xx / epsilon - g}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `-nu_e/epsilon*u'' + nu/K*u = g` (brinkman_both.pde, line 9)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde_x": nu * d.u_x / d.K - d.nu_e * d.u_xxx / epsilon}


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(0) = u(H) = 0`, at x = 0 (brinkman_both.pde, line 10)."""
    return {"condition1": d.u}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(0) = u(H) = 0`, at x = H (brinkman_both.pde, line 10)."""
    return {"condition2": d.u}


def data_u(d: Derivatives) -> dict[str, Tensor]:
    """The model's value of what is measured in `data
    \"data/brinkman.csv\"` (brinkman_both.pde, line 7).
    """
    return {"data_u": d.u}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by these statements of brinkman_both.pde.

    line 12: exact u = 1 - cosh(20*(x - H/2))/cosh(10*H)
    line 13: exact nu_e = 1e-3
    line 14: exact K = 1e-3
    """
    return {
        "u": 1 - torch.cosh(20 * d.x - 10 * H) / math.cosh(10 * H),
        "nu_e": d.constant(0.001),
        "K": d.constant(0.001),
    }


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 10 are built in."""
    net = net[..., 0]
    u = 4 * d.x * (H - d.x) * net / H**2
    return torch.stack([u], dim=-1)


def soft_ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields for `Problem(hard=False)`, which leaves to the loss what pdec built in above."""
    return net


# From here on it is plumbing.


def _coordinate(axis: int) -> property:
    return property(lambda d: d.points[..., axis])


def _derivative(index: int, *axes: int) -> property:
    return property(lambda d: d.derivative(index, *axes))


def _inferred(name: str, guess: float) -> property:
    return property(lambda d: d.inferred[name] if name in d.inferred else d.points.new_tensor(guess))


@dataclass
class Derivatives:
    """A model's fields and their derivatives at points of shape (..., coordinates), each computed when first read."""

    model: abc.Callable[[Tensor], Tensor]
    points: torch.Tensor
    inferred: abc.Mapping[str, Tensor] = field(default_factory=dict)

    x = _coordinate(0)
    u = _derivative(0)
    u_x = _derivative(0, 0)
    u_xx = _derivative(0, 0, 0)
    u_xxx = _derivative(0, 0, 0, 0)
    K = _inferred("K", 0.1)
    nu_e = _inferred("nu_e", 0.1)

    def derivative(self, index: int, *axes: int) -> Tensor:
        """The field of that index, differentiated by each of the axes."""
        with torch.enable_grad():
            return self._column(index, tuple(sorted(axes))).reshape(self.points.shape[:-1])

    def constant(self, value: complex | Tensor) -> Tensor:
        """The value at every point."""
        return value * self.points.new_ones(self.points.shape[:-1])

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


def _bounded(raw: Tensor, guess: float, low: float | None, high: float | None) -> Tensor:
    """An inferred constant within its bounds. It is the guess where `raw` is 0, and a step of 1 changes it by much."""
    if low is None and high is None:
        return guess + (abs(guess) or 1) * raw
    if low is None or high is None:
        bound, sign = (low, 1) if high is None else (high, -1)
        return bound + sign * (abs(guess - bound) or 1e-3) * torch.exp(raw)
    start = torch.logit(raw.new_tensor((guess - low) / (high - low)), eps=1e-12)
    return low + (high - low) * torch.sigmoid(start + raw)


BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "boundary": boundary,
    "boundary2": boundary2,
    "data_u": data_u,
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 0.657, "pde_x": 6.65e-05, "condition1": 4.0, "condition2": 4.0, "data_u": 4.0}

MANIFEST = {
    "version": 1,
    "name": "brinkman_both",
    "source": {
        "name": "brinkman_both.pde",
        "text": (
            "# Flow in a porous channel (Brinkman-Forchheimer): viscosity and permeability, from five velocities.\n"
            "space x in [0, H]\n"
            "field u(x)\n"
            "const H = 1, nu = 1e-3, epsilon = 0.4, g = 1\n"
            "infer nu_e = 0.1 in [0, inf]\n"
            "infer K = 0.1 in [0, inf]\n"
            "data \"data/brinkman.csv\"\n"
            "\n"
            "-nu_e/epsilon*u'' + nu/K*u = g\n"
            "u(0) = u(H) = 0\n"
            "\n"
            "exact u = 1 - cosh(20*(x - H/2))/cosh(10*H)\n"
            "exact nu_e = 1e-3\n"
            "exact K = 1e-3\n"
        ),
    },
    "coordinates": [{"name": "x", "kind": "space", "low": 0.0, "high": 1.0, "line": 2}],
    "fields": [{"name": "u", "line": 3, "axes": [0], "orders": [2]}],
    "features": [0],
    "layout": {
        "outputs": [{"field": 0, "offset": 0.5, "scale": 0.5}], "reads": [[0, []]],
        "ansatz": {"u": "4*x*(H - x)*net/H^2"},
        "hard": ["condition1", "condition2"], "lifted": [0],
    },
    "inferred": [
        {"name": "nu_e", "guess": 0.1, "low": 0.0, "high": None, "line": 5},
        {"name": "K", "guess": 0.1, "low": 0.0, "high": None, "line": 6},
    ],
    "linear": True,
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 9,
            "region": {"free": [0]},
            "terms": [{"name": "pde", "line": 9}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 9, "of": "interior",
            "region": {"free": [0]},
            "terms": [{"name": "pde_x", "line": 9, "of": "pde", "axis": 0}],
        },
        {
            "name": "boundary", "kind": "condition", "line": 10,
            "region": {"free": [], "pins": [[0, 0.0]]},
            "terms": [{"name": "condition1", "line": 10, "hard": True}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 10,
            "region": {"free": [], "pins": [[0, 1.0]]},
            "terms": [{"name": "condition2", "line": 10, "hard": True}],
        },
        {
            "name": "data_u", "kind": "data", "line": 7,
            "table": {"path": "data/brinkman.csv", "headings": {"x": "x"}, "heading": "u", "noise": None},
            "terms": [{"name": "data_u", "line": 7}],
        },
        {
            "name": "exact", "kind": "exact", "line": 12,
            "terms": [{"name": "u", "line": 12}, {"name": "nu_e", "line": 13}, {"name": "K", "line": 14}],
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
        d = self.problem.derivatives(self._outputs, points)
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

    inputs, outputs = 1, 1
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
        self.raw = nn.Parameter(torch.zeros(len(MANIFEST["inferred"]), dtype=torch.float64))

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
        pairs = zip(MANIFEST["inferred"], self.raw, strict=True)
        return {entry["name"]: _bounded(raw, entry["guess"], entry["low"], entry["high"]) for entry, raw in pairs}

    def derivatives(self, model: abc.Callable[[Tensor], Tensor], points: Tensor, **more: object) -> Derivatives:
        """The model's derivatives at the points, with the inferred constants as they now are."""
        return Derivatives(model, points, {name: value.to(points) for name, value in self.inferred().items()}, **more)

    def constrain(self, net: nn.Module) -> Constrained:
        """The network as a model from points to fields, which meets the hard constraints whatever its weights."""
        return Constrained(self, net)

    def residuals(self, model: abc.Callable[[Tensor], Tensor], points: Tensor) -> dict[str, Tensor]:
        """The interior equations and their gradient terms, unweighted and in the spec's units."""
        d = self.derivatives(model, points)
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
                    evaluated[source] = self.derivatives(model, sample["points"])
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


# `pdec compile` replaces this file only while it matches its checksum: 62e597e8d09bee16
