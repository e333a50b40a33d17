"""Two materials: heat flows through a plate with a round insert that conducts ten times better.

Compiled by pdec from round_inclusion.pde; change that file, not this one. The mathematics comes first: in it `d.x`
is a coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

a = 0.4
k1 = 10.0
k2 = 1.0


class Residuals(nn.Module):
    """The residual, left minus right, of `div(k*grad(T)) = 0` (round_inclusion.pde, line 9)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        insert = d.x**2 + d.y**2 - 0.16
        k = torch.where(insert <= 0, d.constant(k1), k2)
        return {"pde": k * d.T_xx + k * d.T_yy}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `div(k*grad(T)) = 0` (round_inclusion.pde, line 9)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        insert = d.x**2 + d.y**2 - 0.16
        k = torch.where(insert <= 0, d.constant(k1), k2)
        return {
            "pde_x": k * (d.T_xxx + d.T_xyy),
            "pde_y": k * (d.T_xxy + d.T_yyy),
        }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `T = far on boundary` (round_inclusion.pde, line 10)."""
    far = d.x * (a**2 * (k2 - k1) / ((k1 + k2) * (d.x**2 + d.y**2)) + 1)
    return {"condition": d.T - far}


def interface(d: Derivatives) -> dict[str, Tensor]:
    """What has to be continuous for `div(k*grad(T)) = 0` (round_inclusion.pde, line 9)."""
    beyond = d.side(+1)
    behind = d.side(-1)
    insert_beyond = beyond.x**2 + beyond.y**2 - 0.16
    k_beyond = torch.where(insert_beyond <= 0, d.constant(k1), k2)
    insert_behind = behind.x**2 + behind.y**2 - 0.16
    k_behind = torch.where(insert_behind <= 0, d.constant(k1), k2)
    return {
        "jump_T": beyond.T - behind.T,
        "jump_pde_flux": (
            d.n_x * (k_beyond * beyond.T_x - k_behind * behind.T_x)
            + d.n_y * (k_beyond * beyond.T_y - k_behind * behind.T_y)
        ),
    }


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by `exact T = 2*k2/(k1 + k2)*x if inside(insert) else far`
    (round_inclusion.pde, line 12).
    """
    insert = d.x**2 + d.y**2 - 0.16
    c0 = insert <= 0
    far = d.x * (a**2 * (k2 - k1) / ((k1 + k2) * torch.where(~c0, d.x**2 + d.y**2, 1.0)) + 1)
    return {"T": torch.where(c0, 2 * k2 * d.x / (k1 + k2), far)}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs."""
    net1, net2 = net.unbind(-1)
    insert = d.x**2 + d.y**2 - 0.16
    T = torch.where(insert <= 0, net1, net2)
    return torch.stack([T], dim=-1)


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
    T = _derivative(0)
    T_x = _derivative(0, 0)
    T_y = _derivative(0, 1)
    T_xx = _derivative(0, 0, 0)
    T_yy = _derivative(0, 1, 1)
    T_xxx = _derivative(0, 0, 0, 0)
    T_xxy = _derivative(0, 0, 0, 1)
    T_xyy = _derivative(0, 0, 1, 1)
    T_yyy = _derivative(0, 1, 1, 1)
    n_x = _normal(0)
    n_y = _normal(1)

    def derivative(self, index: int, *axes: int) -> Tensor:
        """The field of that index, differentiated by each of the axes."""
        with torch.enable_grad():
            return self._column(index, tuple(sorted(axes))).reshape(self.points.shape[:-1])

    def constant(self, value: complex | Tensor) -> Tensor:
        """The value at every point."""
        return value * self.points.new_ones(self.points.shape[:-1])

    def side(self, sign: int) -> Derivatives:
        """The points, a hair along the normal or against it: as little as their precision can tell apart."""
        rounding = 8 * torch.finfo(self.points.dtype).eps
        columns = list(self.points.unbind(-1))
        for normal, axis in zip(self.normals.unbind(-1), SPACE, strict=True):
            low, high = (MANIFEST["coordinates"][axis][end] for end in ("low", "high"))
            columns[axis] = columns[axis] + sign * max(1e-9 * (high - low), rounding * max(-low, high)) * normal
        return replace(self, points=torch.stack(columns, dim=-1))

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


SPACE = [0, 1]

BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "boundary": boundary,
    "interface": interface,
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {
    "pde": 0.00016,
    "pde_x": 1.21e-08,
    "pde_y": 6.48e-08,
    "condition": 0.401,
    "jump_T": 1.6,
    "jump_pde_flux": 0.0142,
}

MANIFEST = {
    "version": 1,
    "name": "round_inclusion",
    "source": {
        "name": "round_inclusion.pde",
        "text": (
            "# Two materials: heat flows through a plate with a round insert that conducts ten times better.\n"
            "space x in [-1, 1], y in [-1, 1]\n"
            "shape insert = disk([0, 0], a)\n"
            "field T(x, y)\n"
            "const a = 0.4, k1 = 10, k2 = 1\n"
            "let k = k1 if inside(insert) else k2\n"
            "let far = x*(1 + (k2 - k1)/(k2 + k1)*a^2/(x^2 + y^2))\n"
            "\n"
            "div(k*grad(T)) = 0\n"
            "T = far on boundary\n"
            "\n"
            "exact T = 2*k2/(k1 + k2)*x if inside(insert) else far\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": -1.0, "high": 1.0, "line": 2},
        {"name": "y", "kind": "space", "low": -1.0, "high": 1.0, "line": 2},
    ],
    "fields": [{"name": "T", "line": 4, "axes": [0, 1], "orders": [2, 2]}],
    "features": [0, 1],
    "layout": {
        "outputs": [{"field": 0, "offset": -0.69, "scale": 1.58}, {"field": 0, "offset": -0.69, "scale": 1.58}],
        "reads": [[0, []], [1, []]],
    },
    "linear": True,
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 9,
            "region": {"free": [0, 1]},
            "terms": [{"name": "pde", "line": 9}],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 9, "of": "interior",
            "region": {"free": [0, 1]},
            "terms": [
                {"name": "pde_x", "line": 9, "of": "pde", "axis": 0},
                {"name": "pde_y", "line": 9, "of": "pde", "axis": 1},
            ],
        },
        {
            "name": "boundary", "kind": "condition", "line": 10,
            "region": {"free": [0, 1], "on": [{"kind": "boundary"}]},
            "terms": [{"name": "condition", "line": 10}],
        },
        {
            "name": "interface", "kind": "interface", "line": 9,
            "region": {
                "free": [0, 1],
                "on": [{"kind": "interface", "shape": {"kind": "ball", "centre": [0.0, 0.0], "radius": 0.4}}],
            },
            "terms": [{"name": "jump_T", "line": 9}, {"name": "jump_pde_flux", "line": 9}],
        },
        {"name": "exact", "kind": "exact", "line": 12, "terms": [{"name": "T", "line": 12}]},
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
        features = [
            points[..., 0],
            points[..., 1],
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


# `pdec compile` replaces this file only while it matches its checksum: 2e5591d5a889dc27
