"""An integro-differential equation: the current in a series circuit after its battery is switched on.

Compiled by pdec from rlc_circuit.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

# The spec's own names are kept, even those that look like digits.
# ruff: noqa: E741

from __future__ import annotations

from collections import abc
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

R = 2.0
L = 1.0
C = 0.2
V = 1.0


class Residuals(nn.Module):
    """The residual, left minus right, of `L*I' + R*I + integral(I(s), s, 0, t)/C = V` (rlc_circuit.pde, line 6)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        nodes = d.along(0, d.t)
        s = nodes.node
        there = nodes.at(t=s)
        return {"pde": L * d.I_t + R * d.I + nodes.integral(there.I) / C - V}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `L*I' + R*I + integral(I(s), s, 0, t)/C = V` (rlc_circuit.pde, line 6)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde_t": L * d.I_tt + R * d.I_t + d.I / C}


def initial(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `I(0) = 0` (rlc_circuit.pde, line 7)."""
    return {"condition": d.I}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by `exact I = exp(-t)*sin(2*t)/2` (rlc_circuit.pde, line 9)."""
    return {"I": torch.exp(-d.t) * torch.sin(2 * d.t) / 2}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 7 are built in."""
    net = net[..., 0]
    I = d.t * net / 5
    return torch.stack([I], dim=-1)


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
    quadrature: abc.Mapping[str, abc.Mapping[str, Tensor]] = field(default_factory=dict)
    weights: torch.Tensor | None = None  # where the points are the nodes of an integral
    node: torch.Tensor | None = None  # and that integral's variable

    t = _coordinate(0)
    I = _derivative(0)
    I_t = _derivative(0, 0)
    I_tt = _derivative(0, 0, 0)

    def derivative(self, index: int, *axes: int) -> Tensor:
        """The field of that index, differentiated by each of the axes."""
        with torch.enable_grad():
            return self._column(index, tuple(sorted(axes))).reshape(self.points.shape[:-1])

    def constant(self, value: complex | Tensor) -> Tensor:
        """The value at every point."""
        return value * self.points.new_ones(self.points.shape[:-1])

    def at(self, **position: float | Tensor) -> Derivatives:
        """The same points, with some coordinates changed."""
        columns = list(self.points.unbind(-1))
        for name, value in position.items():
            columns[COORDINATES.index(name)] = self.constant(value)
        return replace(self, points=torch.stack(columns, dim=-1))

    def along(self, low: float | Tensor, high: float | Tensor) -> Derivatives:
        """Each point's nodes for an integral from low to high, on a new first axis."""
        rule = self.quadrature.get("interval") or _gauss(32)
        shares, weights = (self._in_front(rule[key]) for key in ("points", "weights"))
        length = self.constant(high - low)
        points = self.points.expand(len(shares), *self.points.shape)
        return replace(self, points=points, weights=weights * length, node=low + shares * length)

    def integral(self, values: float | Tensor) -> Tensor:
        """The integral of values given at these nodes."""
        return (self.weights * values).sum(dim=0)

    def _in_front(self, values: Tensor) -> Tensor:
        """Values for each node, shaped to broadcast against the points."""
        return values.to(self.points).reshape(len(values), *[1] * (self.points.dim() - 1), *values.shape[1:])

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


def _gauss(count: int) -> dict[str, Tensor]:
    """The Gauss-Legendre rule on [0, 1], from the eigenvectors of its Jacobi matrix."""
    degrees = torch.arange(1, count, dtype=torch.float64)
    nodes, vectors = torch.linalg.eigh(torch.diag(degrees / torch.sqrt(4 * degrees**2 - 1), -1))
    return {"points": (nodes + 1) / 2, "weights": vectors[0] ** 2}


COORDINATES = ["t"]

BLOCKS = {"interior": Residuals(), "gradients": GradientTerms(), "initial": initial, "exact": exact}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 1.0, "pde_t": 0.00253, "condition": 81.2}

MANIFEST = {
    "version": 1,
    "name": "rlc_circuit",
    "source": {
        "name": "rlc_circuit.pde",
        "text": (
            "# An integro-differential equation: the current in a series circuit after its battery is switched on.\n"
            "time t in [0, 5]\n"
            "field I(t)\n"
            "const R = 2, L = 1, C = 0.2, V = 1\n"
            "\n"
            "L*I' + R*I + integral(I(s), s, 0, t)/C = V\n"
            "I(0) = 0\n"
            "\n"
            "exact I = exp(-t)*sin(2*t)/2\n"
        ),
    },
    "coordinates": [{"name": "t", "kind": "time", "low": 0.0, "high": 5.0, "line": 2}],
    "start": 0.0,
    "fields": [{"name": "I", "line": 3, "axes": [0], "orders": [1]}],
    "features": [0],
    "layout": {
        "outputs": [{"field": 0, "offset": 0.0, "scale": 0.111}], "reads": [[0, []]],
        "ansatz": {"I": "t*net/5"},
        "hard": ["condition"], "lifted": [0],
    },
    "linear": True,
    "interval": True,
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 6,
            "region": {"free": [0]},
            "terms": [{"name": "pde", "line": 6}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 6, "of": "interior",
            "region": {"free": [0]},
            "terms": [{"name": "pde_t", "line": 6, "of": "pde", "axis": 0}],
        },
        {
            "name": "initial", "kind": "condition", "line": 7,
            "region": {"free": [], "pins": [[0, 0.0]]},
            "terms": [{"name": "condition", "line": 7, "hard": True}],
        },
        {"name": "exact", "kind": "exact", "line": 9, "terms": [{"name": "I", "line": 9}]},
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

    def features(self, points: Tensor) -> Tensor:
        """What the network sees: every coordinate on [-1, 1]."""
        start, end = self.window or (0.0, 5.0)
        features = [
            (2 * points[..., 0] - start - end) / (end - start),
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

    def residuals(self, model: abc.Callable, points: Tensor, quadrature: dict | None = None) -> dict[str, Tensor]:
        """The interior equations and their gradient terms, unweighted. A batch can serve as `quadrature`."""
        d = Derivatives(model, points, quadrature=quadrature or {})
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
                    evaluated[source] = Derivatives(model, sample["points"], quadrature=batch)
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


# `pdec compile` replaces this file only while it matches its checksum: 7b64171b07963385
