"""A function fitted to its values and slopes at 15 points; there is no equation.

Compiled by pdec from function_fit.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn


def data_u(d: Derivatives) -> dict[str, Tensor]:
    """The model's value of what is measured in `data
    \"data/function_fit.csv\"` (function_fit.pde, line 4).
    """
    return {"data_u": d.u}


def data_u_x(d: Derivatives) -> dict[str, Tensor]:
    """The model's value of what is measured in `data
    \"data/function_fit.csv\"` (function_fit.pde, line 4).
    """
    return {"data_u_x": d.u_x}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by `exact u = -(1.4 - 3*x)*sin(18*x)` (function_fit.pde, line 6)."""
    return {"u": torch.sin(18 * d.x) * (3 * d.x - 1.4)}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs."""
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


BLOCKS = {"data_u": data_u, "data_u_x": data_u_x, "exact": exact}

# Of each term's mean square in the loss.
WEIGHTS = {"data_u": 0.857, "data_u_x": 0.0869}

MANIFEST = {
    "version": 1,
    "name": "function_fit",
    "source": {
        "name": "function_fit.pde",
        "text": (
            "# A function fitted to its values and slopes at 15 points; there is no equation.\n"
            "space x in [0, 1]\n"
            "field u(x)\n"
            "data \"data/function_fit.csv\"\n"
            "\n"
            "exact u = -(1.4 - 3*x)*sin(18*x)\n"
        ),
    },
    "coordinates": [{"name": "x", "kind": "space", "low": 0.0, "high": 1.0, "line": 2}],
    "fields": [{"name": "u", "line": 3, "axes": [0], "orders": [0], "coefficient": True}],
    "features": [0],
    "layout": {"outputs": [{"field": 0, "offset": -0.12, "scale": 1.08}], "reads": [[0, []]]},
    "linear": True,
    "blocks": [
        {
            "name": "data_u", "kind": "data", "line": 4,
            "table": {"path": "data/function_fit.csv", "headings": {"x": "x"}, "heading": "u", "noise": None},
            "terms": [{"name": "data_u", "line": 4}],
        },
        {
            "name": "data_u_x", "kind": "data", "line": 4,
            "table": {"path": "data/function_fit.csv", "headings": {"x": "x"}, "heading": "u_x", "noise": None},
            "terms": [{"name": "data_u_x", "line": 4}],
        },
        {"name": "exact", "kind": "exact", "line": 6, "terms": [{"name": "u", "line": 6}]},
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
        features = [
            (points[..., 0] - 0.5) / 0.5,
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


# `pdec compile` replaces this file only while it matches its checksum: da519d7411ad5554
