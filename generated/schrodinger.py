"""A complex field: a travelling soliton of the nonlinear Schrödinger equation.

Compiled by pdec from schrodinger.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

import cmath
import math
from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

c = 1.0


class Residuals(nn.Module):
    """The residual, left minus right, of `1j*psi_t + psi_xx/2 + abs(psi)^2*psi = 0` (schrodinger.pde, line 8)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {"pde": 1j * d.psi_t + d.psi_xx / 2 + (torch.imag(d.psi + 0j)**2 + torch.real(d.psi)**2) * d.psi}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `1j*psi_t + psi_xx/2 + abs(psi)^2*psi = 0` (schrodinger.pde, line 8)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        c0 = torch.imag(d.psi + 0j)
        c1 = torch.real(d.psi)
        c2 = c0**2 + c1**2
        return {
            "pde_x": (
                1j * d.psi_xt + d.psi_xxx / 2 + c2 * d.psi_x
                + (2 * c0 * torch.imag(d.psi_x + 0j) + 2 * c1 * torch.real(d.psi_x)) * d.psi
            ),
            "pde_t": (
                1j * d.psi_tt + d.psi_xxt / 2 + c2 * d.psi_t
                + (2 * c0 * torch.imag(d.psi_t + 0j) + 2 * c1 * torch.real(d.psi_t)) * d.psi
            ),
        }


def initial(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `psi(x, 0) = sech(x)*exp(1j*c*x)` (schrodinger.pde, line 9)."""
    return {"condition1": d.psi - torch.cosh(d.x).reciprocal() * torch.exp(1j * c * d.x)}


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `psi = soliton on boundary` (schrodinger.pde, line 10)."""
    soliton = torch.cosh(d.x - c * d.t).reciprocal() * torch.exp(1j * (c * d.x + (1 - c**2) * d.t / 2))
    return {"condition2": d.psi - soliton}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by `exact psi = soliton` (schrodinger.pde, line 12)."""
    soliton = torch.cosh(d.x - c * d.t).reciprocal() * torch.exp(1j * (c * d.x + (1 - c**2) * d.t / 2))
    return {"psi": soliton}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from lines 9, 10 are built in."""
    net_re, net_im = net.unbind(-1)
    c0 = (1 - c**2) * d.t / 2
    c1 = torch.cosh(c * d.t + 6).reciprocal() * torch.exp(1j * (c0 - 6 * c))
    psi = (
        d.t * (1 - d.x**2 / 36) * (net_re + 1j * net_im) / 2 + torch.cosh(d.x).reciprocal() * torch.exp(1j * c * d.x)
        + c1
        + (d.x + 6)
        * (
            torch.cosh(c * d.t - 6).reciprocal() * torch.exp(1j * (c0 + 6 * c))
            + 1 / math.cosh(6) * cmath.exp(-6 * 1j * c) - c1 - 1 / math.cosh(6) * cmath.exp(6 * 1j * c)
        ) / 12 - 1 / math.cosh(6) * cmath.exp(-6 * 1j * c)
    )
    return torch.stack([psi], dim=-1)


def soft_ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields for `Problem(hard=False)`, which leaves to the loss what pdec built in above."""
    net_re, net_im = net.unbind(-1)
    psi = net_re + 1j * net_im
    return torch.stack([psi], dim=-1)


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
    psi = _derivative(0)
    psi_x = _derivative(0, 0)
    psi_t = _derivative(0, 1)
    psi_xx = _derivative(0, 0, 0)
    psi_xt = _derivative(0, 0, 1)
    psi_tt = _derivative(0, 1, 1)
    psi_xxx = _derivative(0, 0, 0, 0)
    psi_xxt = _derivative(0, 0, 0, 1)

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
            values = self._known[()][:, index]
            return values.real if values.is_complex() and "complex" not in MANIFEST["fields"][index] else values
        lower = (index, *axes[:-1])
        if lower not in self._known:
            self._known[lower] = _gradient(self._column(index, axes[:-1]), self._inputs)
        return self._known[lower][:, axes[-1]]


def _gradient(values: Tensor, points: Tensor) -> Tensor:
    if values.is_complex():
        return torch.complex(_gradient(values.real, points), _gradient(values.imag, points))
    if not values.requires_grad:
        return torch.zeros_like(points)
    return torch.autograd.grad(values.sum(), points, create_graph=True, materialize_grads=True)[0]


BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "initial": initial,
    "boundary": boundary,
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {"pde": 0.291, "pde_x": 0.000251, "pde_t": 0.000118, "condition1": 1.19, "condition2": 1.19}

MANIFEST = {
    "version": 1,
    "name": "schrodinger",
    "source": {
        "name": "schrodinger.pde",
        "text": (
            "# A complex field: a travelling soliton of the nonlinear Schrödinger equation.\n"
            "space x in [-6, 6]\n"
            "time  t in [0, 2]\n"
            "field psi(x, t) complex\n"
            "const c = 1\n"
            "let soliton = sech(x - c*t)*exp(1j*(c*x + (1 - c^2)*t/2))\n"
            "\n"
            "1j*psi_t + psi_xx/2 + abs(psi)^2*psi = 0\n"
            "psi(x, 0) = sech(x)*exp(1j*c*x)\n"
            "psi = soliton on boundary\n"
            "\n"
            "exact psi = soliton\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": -6.0, "high": 6.0, "line": 2},
        {"name": "t", "kind": "time", "low": 0.0, "high": 2.0, "line": 3},
    ],
    "start": 0.0,
    "marches": True,
    "fields": [{"name": "psi", "line": 4, "axes": [0, 1], "orders": [2, 1], "complex": True}],
    "features": [0, 1],
    "layout": {
        "outputs": [{"field": 0, "offset": 0.147, "scale": 0.915}, {"field": 0, "offset": 0.217, "scale": 0.915}],
        "reads": [[0, []], [1, []]],
        "ansatz": {
            "psi": (
                "t*(1 - x^2/36)*net/2 + sech(x)*exp(1j*c*x) + sech(c*t + 6)*exp(1j*((1 - c^2)*t/2 - 6*c)) + (x + 6)*(se"
                "ch(c*t - 6)*exp(1j*((1 - c^2)*t/2 + 6*c)) + sech(6)*exp(-6*1j*c) - sech(c*t + 6)*exp(1j*((1 - c^2)*t/2"
                " - 6*c)) - sech(6)*exp(6*1j*c))/12 - sech(6)*exp(-6*1j*c)"
            ),
        },
        "hard": ["condition1", "condition2"], "lifted": [0],
    },
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 8,
            "region": {"free": [0, 1]},
            "terms": [{"name": "pde", "line": 8}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 8, "of": "interior",
            "region": {"free": [0, 1]},
            "terms": [
                {"name": "pde_x", "line": 8, "of": "pde", "axis": 0},
                {"name": "pde_t", "line": 8, "of": "pde", "axis": 1},
            ],
        },
        {
            "name": "initial", "kind": "condition", "line": 9,
            "region": {"free": [0], "pins": [[1, 0.0]]},
            "terms": [{"name": "condition1", "line": 9, "hard": True}],
        },
        {
            "name": "boundary", "kind": "condition", "line": 10,
            "region": {"free": [0, 1], "on": [{"kind": "boundary"}]},
            "terms": [{"name": "condition2", "line": 10, "hard": True}],
        },
        {"name": "exact", "kind": "exact", "line": 12, "terms": [{"name": "psi", "line": 12}]},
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
        start, end = self.window or (0.0, 2.0)
        features = [
            points[..., 0] / 6,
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


# `pdec compile` replaces this file only while it matches its checksum: 06aeae2590a8545b
