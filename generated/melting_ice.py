"""Stefan's problem: a warm wall melts ice, and the water grows from nothing. The front is at x = s."""

# Compiled by pdec; change the spec, not this file. Checksum: baba71ee345391d2
from __future__ import annotations

import json
import math
from collections import abc
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

rate = 0.6
stefan = math.sqrt(math.pi) * rate * math.erf(rate) * math.exp(rate**2)


class Residuals(nn.Module):
    """The residual, left minus right, of `u_t = u_xx` (melting_ice.pde, line 8)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        T_t = 1 / (2 * d.T)
        whole_s = d.T * d.s
        whole_s_T = d.T * d.s_T + d.s
        x_T = d.X * whole_s_T
        X_t = -x_T / (2 * d.T * whole_s)
        u_t = T_t * d.u_T + d.u_X * X_t
        X_x = 1 / whole_s
        u_x_X = X_x * d.u_XX
        u_xx = X_x * u_x_X
        return {"pde": d.T**2 * u_t - d.T**2 * u_xx}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `u_t = u_xx` (melting_ice.pde, line 8)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        T_t = 1 / (2 * d.T)
        whole_s = d.T * d.s
        whole_s_T = d.T * d.s_T + d.s
        x_T = d.X * whole_s_T
        X_t = -x_T / (2 * d.T * whole_s)
        x_TX = whole_s_T
        X_t_X = -x_TX / (2 * d.T * whole_s)
        u_t_X = T_t * d.u_XT + X_t * d.u_XX + d.u_X * X_t_X
        X_x = 1 / whole_s
        u_x_XX = X_x * d.u_XXX
        u_xx_X = X_x * u_x_XX
        whole_s_TT = d.T * d.s_TT + 2 * d.s_T
        x_TT = d.X * whole_s_TT
        X_t_T = x_T / (2 * d.T**2 * whole_s) + x_T * whole_s_T / (2 * d.T * whole_s**2) - x_TT / (2 * d.T * whole_s)
        T_t_T = -1 / (2 * d.T**2)
        u_t_T = T_t * d.u_TT + d.u_X * X_t_T + X_t * d.u_XT + T_t_T * d.u_T
        X_x_T = -whole_s_T / whole_s**2
        u_x_XT = X_x * d.u_XXT + X_x_T * d.u_XX
        u_x_X = X_x * d.u_XX
        u_xx_T = X_x * u_x_XT + X_x_T * u_x_X
        u_t = T_t * d.u_T + d.u_X * X_t
        u_xx = X_x * u_x_X
        return {
            "pde_X": d.T**2 * u_t_X - d.T**2 * u_xx_X,
            "pde_T": d.T**2 * u_t_T - d.T**2 * u_xx_T + 2 * d.T * u_t - 2 * d.T * u_xx,
        }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `u(0, t) = 1` (melting_ice.pde, line 9)."""
    return {"condition1": d.u - 1}


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of these statements of melting_ice.pde.

    line 10: u(s, t) = 0
    line 11: s' = -stefan*u_x(s, t)
    """
    T_t = 1 / (2 * d.T)
    whole_s_T = d.T * d.s_T + d.s
    s_t = T_t * whole_s_T
    whole_s = d.T * d.s
    X_x = 1 / whole_s
    u_x = X_x * d.u_X
    return {
        "condition2": d.u,
        "condition3": d.T * s_t + d.stefan * d.T * u_x,
    }


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by these statements of melting_ice.pde.

    line 14: exact u = 1 - erf(x/(2*sqrt(t)))/erf(rate)
    line 15: exact s = 2*rate*sqrt(t)
    """
    t = d.T**2
    whole_s = d.T * d.s
    x = d.X * whole_s
    return {
        "u": 1 - torch.erf(x / (2 * torch.sqrt(t))) / scalar(math.erf, d.rate),
        "s": 2 * d.rate * torch.sqrt(t),
    }


def guess(d: Derivatives) -> dict[str, Tensor]:
    """Where training starts, given by `field u(x, t), s(t)` (melting_ice.pde, line 4)."""
    return {"s": d.constant(1.4)}


def physical(d: Derivatives) -> dict[str, Tensor]:
    """The spec's coordinates. All else here is in reference ones, whose domain is fixed and bounded."""
    whole_s = d.T * d.s
    x = d.X * whole_s
    t = d.T**2
    return {
        "x": x,
        "t": t,
    }


def reference(d: Derivatives) -> dict[str, Tensor]:
    """The reference coordinates by the ranges, at points that hold the physical ones in their place."""
    t = d.T
    x = d.X
    there = d.at(T=torch.sqrt(t))
    return {
        "X": x / (torch.sqrt(t) * there.s),
        "T": torch.sqrt(t),
    }


def whole(d: Derivatives) -> dict[str, Tensor]:
    """The spec's fields, where the network gives only a bounded or smooth part of them."""
    whole_s = d.T * d.s
    return {"s": whole_s}


def volume(d: Derivatives) -> dict[str, Tensor]:
    """The physical volume for each unit of reference volume."""
    whole_s = d.T * d.s
    return {"volume": whole_s}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from lines 9, 10 are built in."""
    net_u, net_s = net.unbind(-1)
    u = 4 * d.X * (1 - d.X) * net_u - d.X + 1
    return torch.stack([u, net_s], dim=-1)


@dataclass
class Derivatives:
    """A model at some points: `d.x` is a coordinate and `d.u_xx` a derivative."""

    model: nn.Module
    points: torch.Tensor
    rate: torch.Tensor | complex = rate
    known = {}  # an instance replaces it with its own

    def __post_init__(self) -> None:
        self.stefan = math.sqrt(math.pi) * self.rate * scalar(math.erf, self.rate) * scalar(math.exp, self.rate**2)

    def __getattr__(self, name: str) -> Tensor:
        if name in ["X", "T"]:
            return self.points[..., "XT".index(name)]
        stem, _, axes = name.partition("_")
        if stem not in FIELDS:
            raise AttributeError(name)
        return self.derivative(FIELDS.index(stem), *map("XT".index, axes))

    def derivative(self, index: int, *axes: int) -> Tensor:
        key = (index, *sorted(axes))
        if key not in self.known:
            with torch.inference_mode(False):  # which turns autograd on
                self.known = self._jet(self.points.clone(), key)[1] | self.known
        return self.known[key]

    def constant(self, value: complex | Tensor) -> Tensor:
        """The value at every point."""
        return value * self.points.new_ones(self.points.shape[:-1])

    def at(self, **position: float | Tensor) -> Derivatives:
        """The same points, with some coordinates changed."""
        columns = list(self.points.unbind(-1))
        for name, value in position.items():
            columns[COORDINATES.index(name)] = self.constant(value)
        return replace(self, points=torch.stack(columns, dim=-1))

    def _jet(self, points: Tensor, key: tuple) -> tuple[Tensor, dict]:
        traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
        if len(key) == 1:
            rows = points if traced else points.requires_grad_()
            values = self.model(rows.reshape(-1, 2)).reshape(*points.shape[:-1], -1)
            jet = {(index,): column for index, column in enumerate(values.unbind(-1))}
            return jet[key].sum(), jet | {(): points}
        if traced:
            slopes, jet = torch.func.grad(self._jet, has_aux=True)(points, key[:-1])
        else:  # autograd reuses its graph
            total = self.derivative(*key[:-1]).sum() + 0 * self.known[()].sum()
            slopes, jet = torch.autograd.grad(total, self.known[()], create_graph=True)[0], {}
        jet |= {(*key[:-1], axis): slopes[..., axis] for axis in range(2)}
        return jet[key].sum(), jet  # the next order differentiates this sum


def to_physical(d: Derivatives) -> Tensor:
    """The physical points that these reference points stand for."""
    return torch.stack([*BLOCKS["physical"](d).values()], dim=-1)


def to_reference(d: Derivatives) -> Tensor:
    """The reference points of these physical ones. What is outside the domain comes out outside it, or as NaN."""
    return torch.stack([*BLOCKS["reference"](d).values()], dim=-1)


def scalar(function: abc.Callable, *arguments: complex | Tensor) -> complex | Tensor:
    """A function of constants. If one is a tensor, torch computes it, so that it can be differentiated."""
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    if not tensors:
        return function(*arguments)
    return getattr(torch, function.__name__)(*(argument + torch.zeros_like(tensors[0]) for argument in arguments))


# Why an instance of `Problem` refuses a value for each of these.
FIXED = {"stefan": "`stefan` follows from `rate`; for another value, use pdec.compile(spec, const={'stefan': ...})"}

COORDINATES = ["X", "T"]
FIELDS = ["u", "s"]
INPUTS = [[0, 1], [1]]
BUILT_IN = {"boundary": boundary}
BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "boundary2": boundary2,
    "exact": exact,
    "guess": guess,
    "physical": physical,
    "reference": reference,
    "whole": whole,
    "volume": volume,
} | BUILT_IN
WEIGHTS = {
    "pde": 0.097,
    "pde_X": 9.83e-06,
    "pde_T": 9.83e-06,
    "condition1": 4.0,
    "condition2": 4.0,
    "condition3": 0.749,
}
_FILE = Path(__file__).with_suffix(".manifest.json")  # only pdec needs it
MANIFEST = json.loads(_FILE.read_bytes()).get("682c066e537ca69b") if _FILE.exists() else None


class Constrained(nn.Module):
    """A raw network as a model from points to fields, with the hard constraints built in."""

    def __init__(self, problem: Problem, net: nn.Module | abc.Mapping[str, nn.Module]) -> None:
        super().__init__()
        if isinstance(net, Constrained):
            raise TypeError("this network is constrained already; pass the raw one")
        self.separate = isinstance(net, (abc.Mapping, nn.ModuleDict))
        if not self.separate:
            raise TypeError("the fields have different coordinates; pass a mapping from each field to its network")
        nets = [net[name] for name in FIELDS] if self.separate else []
        modules = nn.ModuleList(nets) if all(isinstance(own, nn.Module) for own in nets) else nets
        self.problem, self.net = problem, modules if self.separate else net

    def forward(self, points: Tensor) -> Tensor:
        features = self.problem.features(points)
        if self.separate:
            raw = torch.cat([net(features[..., i]) for net, i in zip(self.net, INPUTS, strict=True)], dim=-1)
        else:
            raw = self.net(features)
        if raw.shape != (*points.shape[:-1], 2):
            raise ValueError(f"the network must give 2 outputs a point, not shape {list(raw.shape)}")
        outputs = raw.new_tensor(self.problem.offsets) + raw.new_tensor(self.problem.scales) * raw
        return self.problem.ansatz(self.problem.Derivatives(None, points), outputs)


class Problem(nn.Module):
    """The problem, for any network from `inputs` scaled features to `outputs` reals."""

    inputs, outputs = 2, 2
    manifest, blocks, functions = MANIFEST, BLOCKS, {}
    inferred = dict  # there are no inferred constants, so `inferred()` is empty
    folder = Path(__file__).parent / "../specs"
    to_physical, to_reference = staticmethod(to_physical), staticmethod(to_reference)
    stefan = property(lambda self: self.Derivatives(None, None).stefan)

    def __init__(self, hard=True, window=None, offsets=None, scales=None, *, gradient_weight=None, rate=rate, **others):
        super().__init__()
        self.hard, self.window, self.gradient_weight = hard, window, gradient_weight
        self.offsets = [0.5, 1.4] if offsets is None else list(map(float, offsets))
        self.scales = [0.5, 0.31] if scales is None else list(map(float, scales))
        self.offsets[0] = 0.0 if hard else self.offsets[0]  # the ansatz sets this level
        self.rate = rate
        for name in others:
            raise ValueError(FIXED[name]) if name in FIXED else TypeError(f"`{name}` is not a constant of this problem")

    def __setattr__(self, name: str, value: object) -> None:
        if name in FIXED:
            raise ValueError(FIXED[name])
        super().__setattr__(name, value)

    @property
    def Derivatives(self) -> type | partial:
        if [rate, stefan] != [0.6, math.sqrt(math.pi) * rate * math.erf(rate) * math.exp(rate**2)]:
            raise ValueError("a constant of the module was changed; give it to Problem(...) instead")
        return Derivatives if self.rate is rate else partial(Derivatives, rate=self.rate)

    def features(self, points: Tensor) -> Tensor:
        X, T = points.unbind(-1)
        start, end = self.window or (0.0, 1.0)
        return torch.stack([(X - 0.5) / 0.5, (2 * T - start - end) / (end - start)], dim=-1)

    def ansatz(self, d: Derivatives, net: Tensor) -> Tensor:
        return ansatz(d, net) if self.hard else net

    def constrain(self, net: nn.Module) -> Constrained:
        return Constrained(self, net)

    def physical(self, model: nn.Module, points: Tensor) -> Tensor:
        """The physical points that reference points, such as a batch's, stand for."""
        return to_physical(self.Derivatives(model, points))

    def solution(self, model: nn.Module, points: Tensor) -> Tensor:
        """The spec's fields at physical points of the domain, from a model of the reference coordinates."""
        points = to_reference(self.Derivatives(model, points))
        trained = dict(zip(["u", "s"], model(points).unbind(-1), strict=True))
        return torch.stack([*(trained | BLOCKS["whole"](self.Derivatives(model, points))).values()], dim=-1)

    def residuals(self, model: nn.Module, points: Tensor) -> dict[str, Tensor]:
        d = self.Derivatives(model, points)
        return BLOCKS["interior"](d) | BLOCKS["gradients"](d)

    def losses(self, net: nn.Module, batch: dict) -> dict[str, Tensor]:
        terms, weights = {}, dict(WEIGHTS)
        if self.hard:
            weights |= dict.fromkeys(["condition2"], 0)
        if self.gradient_weight is not None:
            weights |= dict.fromkeys(["pde_X", "pde_T"], self.gradient_weight * WEIGHTS["pde"])
        d = self._sampled(net, batch, "interior")
        terms |= BLOCKS["interior"](d)
        if self.gradient_weight != 0:
            if "gradients" in batch and batch["gradients"]["points"] is not batch["interior"]["points"]:
                d = self._sampled(net, batch, "gradients")
            terms |= BLOCKS["gradients"](d)
        for name in ["boundary2"]:
            terms |= BLOCKS[name](self._sampled(net, batch, name))
        for name in [] if self.hard else BUILT_IN:
            terms |= BLOCKS[name](self._sampled(net, batch, name))
        terms = {name: values for name, values in terms.items() if weights[name]}
        return {name: (weights[name] ** 0.5 * terms[name]).abs().square().mean() for name in terms}

    def forward(self, net: nn.Module, batch: dict) -> Tensor:
        return sum(self.losses(net, batch).values())

    def _sampled(self, net: nn.Module, batch: dict, name: str) -> Derivatives:
        points = batch[name]["points"]
        if isinstance(own := self.constrain(net).net, nn.Module):
            points = points.to(next(own.parameters(), points))
        return self.Derivatives(self.constrain(net), points)
