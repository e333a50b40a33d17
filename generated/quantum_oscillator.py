"""An eigenproblem: the guesses pick out the harmonic oscillator's first excited state.

Compiled by pdec from quantum_oscillator.pde; change that file, not this one. The mathematics comes first: in it
`d.x` is a coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn


class Residuals(nn.Module):
    """The residual, left minus right, of `-psi''/2 + x^2/2*psi = E*psi` (quantum_oscillator.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": d.x**2 * d.psi / 2 - d.psi_xx / 2 - d.E * d.psi}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `-psi''/2 + x^2/2*psi = E*psi` (quantum_oscillator.pde, line 7)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde_x": (d.x**2 / 2 - d.E) * d.psi_x + d.x * d.psi - d.psi_xxx / 2}


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `psi(-7) = psi(7) = 0`, at x = -7 (quantum_oscillator.pde, line 8)."""
    return {"condition1": d.psi}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `psi(-7) = psi(7) = 0`, at x = 7 (quantum_oscillator.pde, line 8)."""
    return {"condition2": d.psi}


def constraint(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `integral(psi^2) = 1` (quantum_oscillator.pde, line 9)."""
    nodes = d.over("domain")
    return {"condition3": nodes.integral(nodes.psi**2) - 1}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by these statements of quantum_oscillator.pde.

    line 11: exact psi = sqrt(2/sqrt(pi))*x*exp(-x^2/2)
    line 12: exact E = 3/2
    """
    return {
        "psi": 1.0622519320271968 * d.x * torch.exp(-d.x**2 / 2),
        "E": d.constant(1.5),
    }


def guess(d: Derivatives) -> dict[str, Tensor]:
    """Where training starts, given by `guess psi = x*exp(-x^2/3)` (quantum_oscillator.pde, line 5)."""
    return {"psi": d.x * torch.exp(-d.x**2 / 3)}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 8 are built in."""
    net = net[..., 0]
    psi = (1 - d.x**2 / 49) * net
    return torch.stack([psi], dim=-1)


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
    quadrature: abc.Mapping[str, abc.Mapping[str, Tensor]] = field(default_factory=dict)
    weights: torch.Tensor | None = None  # where the points are the nodes of an integral

    x = _coordinate(0)
    psi = _derivative(0)
    psi_x = _derivative(0, 0)
    psi_xx = _derivative(0, 0, 0)
    psi_xxx = _derivative(0, 0, 0, 0)
    E = _inferred("E", 1.3)

    def derivative(self, index: int, *axes: int) -> Tensor:
        """The field of that index, differentiated by each of the axes."""
        with torch.enable_grad():
            return self._column(index, tuple(sorted(axes))).reshape(self.points.shape[:-1])

    def constant(self, value: complex | Tensor) -> Tensor:
        """The value at every point."""
        return value * self.points.new_ones(self.points.shape[:-1])

    def over(self, name: str) -> Derivatives:
        """Each point's nodes for that integral over space, on a new first axis."""
        if name not in self.quadrature and MANIFEST["quadrature"][name].keys() & {"on", "where"}:
            raise ValueError(f"the integral over {name!r} needs a quadrature rule; pdec.sample puts one in its batch")
        rule = self.quadrature.get(name) or _box_rule()
        points = self.points.expand(len(rule["weights"]), *self.points.shape).clone()
        for axis, nodes in zip(SPACE, rule["points"].T, strict=True):
            points[..., axis] = self._in_front(nodes)
        weights = self._in_front(rule["weights"]).expand(points.shape[:-1])
        return replace(self, points=points, weights=weights)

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


def _box_rule() -> dict[str, Tensor]:
    """A product of Gauss rules over the box."""
    rule = _gauss(max(3, 32 // len(SPACE)))
    ends = [(MANIFEST["coordinates"][axis]["low"], MANIFEST["coordinates"][axis]["high"]) for axis in SPACE]
    points = torch.cartesian_prod(*(low + (high - low) * rule["points"] for low, high in ends))
    weights = torch.cartesian_prod(*((high - low) * rule["weights"] for low, high in ends))
    return {"points": points.reshape(-1, len(SPACE)), "weights": weights.reshape(-1, len(SPACE)).prod(dim=1)}


def _bounded(raw: Tensor, guess: float, low: float | None, high: float | None) -> Tensor:
    """An inferred constant within its bounds. It is the guess where `raw` is 0, and a step of 1 changes it by much."""
    if low is None and high is None:
        return guess + (abs(guess) or 1) * raw
    if low is None or high is None:
        bound, sign = (low, 1) if high is None else (high, -1)
        return bound + sign * (abs(guess - bound) or 1e-3) * torch.exp(raw)
    start = torch.logit(raw.new_tensor((guess - low) / (high - low)), eps=1e-12)
    return low + (high - low) * torch.sigmoid(start + raw)


SPACE = [0]

BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "boundary": boundary,
    "boundary2": boundary2,
    "constraint": constraint,
    "exact": exact,
    "guess": guess,
}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 0.018, "pde_x": 0.000358, "condition1": 1.81, "condition2": 1.81, "condition3": 0.268}

MANIFEST = {
    "version": 1,
    "name": "quantum_oscillator",
    "source": {
        "name": "quantum_oscillator.pde",
        "text": (
            "# An eigenproblem: the guesses pick out the harmonic oscillator's first excited state.\n"
            "space x in [-7, 7]\n"
            "field psi(x)\n"
            "infer E = 1.3\n"
            "guess psi = x*exp(-x^2/3)\n"
            "\n"
            "-psi''/2 + x^2/2*psi = E*psi\n"
            "psi(-7) = psi(7) = 0\n"
            "integral(psi^2) = 1\n"
            "\n"
            "exact psi = sqrt(2/sqrt(pi))*x*exp(-x^2/2)\n"
            "exact E = 3/2\n"
        ),
    },
    "coordinates": [{"name": "x", "kind": "space", "low": -7.0, "high": 7.0, "line": 2}],
    "fields": [{"name": "psi", "line": 3, "axes": [0], "orders": [2]}],
    "features": [0],
    "layout": {
        "outputs": [{"field": 0, "offset": 0.0, "scale": 0.743}], "reads": [[0, []]],
        "ansatz": {"psi": "(1 - x^2/49)*net"},
        "hard": ["condition1", "condition2"], "lifted": [0],
    },
    "inferred": [{"name": "E", "guess": 1.3, "low": None, "high": None, "line": 4}],
    "quadrature": {"domain": {"free": [0], "line": 2}},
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
            "region": {"free": [], "pins": [[0, -7.0]]},
            "terms": [{"name": "condition1", "line": 8, "hard": True}],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 8,
            "region": {"free": [], "pins": [[0, 7.0]]},
            "terms": [{"name": "condition2", "line": 8, "hard": True}],
        },
        {
            "name": "constraint", "kind": "condition", "line": 9,
            "region": {"free": []},
            "terms": [{"name": "condition3", "line": 9}],
        },
        {
            "name": "exact", "kind": "exact", "line": 11,
            "terms": [{"name": "psi", "line": 11}, {"name": "E", "line": 12}],
        },
        {"name": "guess", "kind": "guess", "line": 5, "terms": [{"name": "psi", "line": 5}]},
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
            points[..., 0] / 7,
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

    def residuals(self, model: abc.Callable, points: Tensor, quadrature: dict | None = None) -> dict[str, Tensor]:
        """The interior equations and their gradient terms, unweighted. A batch can serve as `quadrature`."""
        d = self.derivatives(model, points, quadrature=quadrature or {})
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
                    evaluated[source] = self.derivatives(model, sample["points"], quadrature=batch)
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


# `pdec compile` replaces this file only while it matches its checksum: 01898ba1e8150844
