"""Falkner and Skan's boundary layer on a wedge with a right angle, on the whole half line. The velocity is f'."""

# Compiled by pdec; change the spec, not this file. Checksum: 2af1111513d7459b
from __future__ import annotations

import json
import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

beta = 0.5


class Residuals(nn.Module):
    """The residual, left minus right, of `f''' + f*f'' + beta*(1 - f'^2) = 0` (wedge_flow.pde, line 6)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        Etagap = 1 - d.Eta
        Eta_eta = (Etagap + 1e-12)**2 / 2
        eta_EtaEtaEta = 12 / (Etagap + 1e-12)**3 + 12 * d.Eta / (Etagap + 1e-12)**4
        whole_f_EtaEtaEta = d.f_EtaEtaEta + eta_EtaEtaEta
        Eta_eta_Eta = -Etagap - 1e-12
        eta_EtaEta = 4 / (Etagap + 1e-12)**2 + 4 * d.Eta / (Etagap + 1e-12)**3
        whole_f_EtaEta = d.f_EtaEta + eta_EtaEta
        eta_Eta = 2 / (Etagap + 1e-12) + 2 * d.Eta / (Etagap + 1e-12)**2
        whole_f_Eta = d.f_Eta + eta_Eta
        f_eta_EtaEta = Eta_eta * whole_f_EtaEtaEta + 2 * Eta_eta_Eta * whole_f_EtaEta + whole_f_Eta
        f_eta_Eta = Eta_eta * whole_f_EtaEta + Eta_eta_Eta * whole_f_Eta
        f_etaeta_Eta = Eta_eta * f_eta_EtaEta + Eta_eta_Eta * f_eta_Eta
        f_etaetaeta = Eta_eta * f_etaeta_Eta
        eta = 2 * d.Eta / (Etagap + 1e-12)
        whole_f = d.f + eta
        f_etaeta = Eta_eta * f_eta_Eta
        f_eta = Eta_eta * whole_f_Eta
        return {"pde": f_etaetaeta + whole_f * f_etaeta + d.beta * (1 - f_eta**2)}


class GradientTerms(nn.Module):
    """Derivatives of the residual of `f''' + f*f'' + beta*(1 - f'^2) = 0` (wedge_flow.pde, line 6)."""

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        Etagap = 1 - d.Eta
        Eta_eta = (Etagap + 1e-12)**2 / 2
        eta_EtaEtaEtaEta = 48 / (Etagap + 1e-12)**4 + 48 * d.Eta / (Etagap + 1e-12)**5
        whole_f_EtaEtaEtaEta = d.f_EtaEtaEtaEta + eta_EtaEtaEtaEta
        Eta_eta_Eta = -Etagap - 1e-12
        eta_EtaEtaEta = 12 / (Etagap + 1e-12)**3 + 12 * d.Eta / (Etagap + 1e-12)**4
        whole_f_EtaEtaEta = d.f_EtaEtaEta + eta_EtaEtaEta
        eta_EtaEta = 4 / (Etagap + 1e-12)**2 + 4 * d.Eta / (Etagap + 1e-12)**3
        whole_f_EtaEta = d.f_EtaEta + eta_EtaEta
        f_eta_EtaEtaEta = Eta_eta * whole_f_EtaEtaEtaEta + 3 * Eta_eta_Eta * whole_f_EtaEtaEta + 3 * whole_f_EtaEta
        eta_Eta = 2 / (Etagap + 1e-12) + 2 * d.Eta / (Etagap + 1e-12)**2
        whole_f_Eta = d.f_Eta + eta_Eta
        f_eta_EtaEta = Eta_eta * whole_f_EtaEtaEta + 2 * Eta_eta_Eta * whole_f_EtaEta + whole_f_Eta
        f_eta_Eta = Eta_eta * whole_f_EtaEta + Eta_eta_Eta * whole_f_Eta
        f_etaeta_EtaEta = Eta_eta * f_eta_EtaEtaEta + 2 * Eta_eta_Eta * f_eta_EtaEta + f_eta_Eta
        f_etaeta_Eta = Eta_eta * f_eta_EtaEta + Eta_eta_Eta * f_eta_Eta
        f_etaetaeta_Eta = Eta_eta * f_etaeta_EtaEta + Eta_eta_Eta * f_etaeta_Eta
        eta = 2 * d.Eta / (Etagap + 1e-12)
        whole_f = d.f + eta
        f_etaeta = Eta_eta * f_eta_Eta
        f_eta = Eta_eta * whole_f_Eta
        return {
            "pde_Eta": (
                f_etaetaeta_Eta + whole_f * f_etaeta_Eta + whole_f_Eta * f_etaeta - 2 * d.beta * f_eta * f_eta_Eta
            ),
        }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `f(0) = f'(0) = 0` (wedge_flow.pde, line 7)."""
    Etagap = 1 - d.Eta
    eta = 2 * d.Eta / (Etagap + 1e-12)
    whole_f = d.f + eta
    Eta_eta = (Etagap + 1e-12)**2 / 2
    eta_Eta = 2 / (Etagap + 1e-12) + 2 * d.Eta / (Etagap + 1e-12)**2
    whole_f_Eta = d.f_Eta + eta_Eta
    f_eta = Eta_eta * whole_f_Eta
    return {
        "condition1": whole_f,
        "condition2": f_eta,
    }


def physical(d: Derivatives) -> dict[str, Tensor]:
    """The spec's coordinates. All else here is in reference ones, whose domain is fixed and bounded."""
    Etagap = 1 - d.Eta
    eta = 2 * d.Eta / (Etagap + 1e-12)
    return {"eta": eta}


def reference(d: Derivatives) -> dict[str, Tensor]:
    """The reference coordinates by the ranges, at points that hold the physical ones in their place."""
    eta = d.Eta
    return {"Eta": 1.000000000001 * eta / (torch.abs(eta) + 2)}


def whole(d: Derivatives) -> dict[str, Tensor]:
    """The spec's fields, where the network gives only a bounded or smooth part of them."""
    Etagap = 1 - d.Eta
    eta = 2 * d.Eta / (Etagap + 1e-12)
    whole_f = d.f + eta
    return {"f": whole_f}


def volume(d: Derivatives) -> dict[str, Tensor]:
    """The physical volume for each unit of reference volume."""
    Etagap = 1 - d.Eta
    return {"volume": 2 / (Etagap + 1e-12)**2}


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 7 are built in."""
    net = net[..., 0]
    f = d.Eta**2 * net - 1.999999999998 * d.Eta
    return torch.stack([f], dim=-1)


@dataclass
class Derivatives:
    """A model at some points: `d.x` is a coordinate and `d.u_xx` a derivative."""

    model: nn.Module
    points: torch.Tensor
    beta: torch.Tensor | complex = beta
    known = {}  # an instance replaces it with its own

    Eta = property(lambda d: d.points[..., 0])
    f = property(lambda d: d.derivative(0))
    f_Eta = property(lambda d: d.derivative(0, 0))
    f_EtaEta = property(lambda d: d.derivative(0, 0, 0))
    f_EtaEtaEta = property(lambda d: d.derivative(0, 0, 0, 0))
    f_EtaEtaEtaEta = property(lambda d: d.derivative(0, 0, 0, 0, 0))

    def derivative(self, index: int, *axes: int) -> Tensor:
        key = (index, *sorted(axes))
        if key not in self.known:
            with torch.inference_mode(False):  # which turns autograd on
                self.known = self._jet(self.points.clone(), key)[1] | self.known
        return self.known[key]

    def _jet(self, points: Tensor, key: tuple) -> tuple[Tensor, dict]:
        traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
        if len(key) == 1:
            rows = points if traced else points.requires_grad_()
            values = self.model(rows.reshape(-1, 1)).reshape(points.shape[:-1])
            return values.sum(), {(): points, key: values}
        if traced:
            slopes, jet = torch.func.grad(self._jet, has_aux=True)(points, key[:-1])
        else:  # autograd reuses its graph
            total = self.derivative(*key[:-1]).sum() + 0 * self.known[()].sum()
            slopes, jet = torch.autograd.grad(total, self.known[()], create_graph=True)[0], {}
        jet |= {(*key[:-1], axis): slopes[..., axis] for axis in range(1)}
        return jet[key].sum(), jet  # the next order differentiates this sum


def to_physical(d: Derivatives) -> Tensor:
    """The physical points that these reference points stand for."""
    return torch.stack([*BLOCKS["physical"](d).values()], dim=-1)


def to_reference(d: Derivatives) -> Tensor:
    """The reference points of these physical ones. What is outside the domain comes out outside it, or as NaN."""
    far = torch.finfo(d.points.dtype).max ** 0.4  # stands for infinity, and has a finite square
    d = replace(d, points=d.points.clamp(-far, far))
    return torch.stack([*BLOCKS["reference"](d).values()], dim=-1)


def _taylor(net: nn.Sequential, centre: Tensor):
    """A tanh network as its Taylor polynomial, which compiles to a faster step."""
    if any(type(f) not in (nn.Linear, nn.Tanh) or f._forward_hooks for f in net):
        return net
    monomials = ["a", "aa", "aaa", "aaaa"]
    z = {m: centre.new_tensor([m == i for i in "a"]) for m in monomials} | {"": centre}
    for layer in net:
        y = {"": layer(z[""])}
        if type(layer) is nn.Linear:
            products = torch.stack([z[m] for m in monomials]) @ layer.weight.T
            y |= dict(zip(monomials, products.unbind(), strict=True))
        else:  # match the coefficients in y' = slope * z' and slope = 1 - y^2
            slope = {"": 1 - y[""] ** 2}
            for m in monomials:
                pairs = [(a, b) for a in z for b in z if sorted(a + b) == sorted(m)]
                y[m] = sum(len(b) / len(m) * slope[a] * z[b] for a, b in pairs if b)
                slope[m] = -sum(y[a] * y[b] for a, b in pairs)
        z = y
    return lambda at: sum(z[m] * math.prod([(at - centre)[:, "a".index(i), None] for i in m]) for m in z)


BUILT_IN = {"boundary": boundary}
BLOCKS = {
    "interior": Residuals(),
    "gradients": GradientTerms(),
    "physical": physical,
    "reference": reference,
    "whole": whole,
    "volume": volume,
} | BUILT_IN
WEIGHTS = {"pde": 2.6e-06, "pde_Eta": 2.92e-13, "condition1": 2220.0, "condition2": 1.0}
_FILE = Path(__file__).with_suffix(".manifest.json")  # only pdec needs it
MANIFEST = json.loads(_FILE.read_bytes()).get("8e33ba2e68ecf3ce") if _FILE.exists() else None


class Constrained(nn.Module):
    """A raw network as a model from points to fields, with the hard constraints built in."""

    def __init__(self, problem: Problem, net: nn.Module) -> None:
        super().__init__()
        if isinstance(net, Constrained):
            raise TypeError("this network is constrained already; pass the raw one")
        self.problem, self.net = problem, net

    def forward(self, points: Tensor) -> Tensor:
        raw = self.net(self.problem.features(points))
        if raw.shape != (*points.shape[:-1], 1):
            raise ValueError(f"the network must give 1 output a point, not shape {list(raw.shape)}")
        outputs = self.problem.offsets[0] + self.problem.scales[0] * raw
        return self.problem.ansatz(self.problem.Derivatives(None, points), outputs)


class Problem(nn.Module):
    """The problem, for any network from `inputs` scaled features to `outputs` reals."""

    inputs, outputs = 1, 1
    manifest, blocks, functions = MANIFEST, BLOCKS, {}
    inferred = dict  # there are no inferred constants, so `inferred()` is empty
    folder = Path(__file__).parent / "../specs"
    to_physical, to_reference = staticmethod(to_physical), staticmethod(to_reference)

    def __init__(self, hard=True, window=None, offsets=None, scales=None, *, gradient_weight=None, beta=beta):
        super().__init__()
        self.hard, self.window, self.gradient_weight = hard, window, gradient_weight
        self.offsets = [0.0] if hard else [0.0] if offsets is None else list(map(float, offsets))
        self.scales = [0.0212] if scales is None else list(map(float, scales))
        self.beta = beta

    @property
    def Derivatives(self) -> type | partial:
        if beta != 0.5:
            raise ValueError("a constant of the module was changed; give it to Problem(...) instead")
        return Derivatives if self.beta is beta else partial(Derivatives, beta=self.beta)

    def features(self, points: Tensor) -> Tensor:
        (Eta,) = points.unbind(-1)
        return torch.stack([(Eta - 0.5) / 0.5], dim=-1)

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
        trained = dict(zip(["f"], model(points).unbind(-1), strict=True))
        return torch.stack([*(trained | BLOCKS["whole"](self.Derivatives(model, points))).values()], dim=-1)

    def residuals(self, model: nn.Module, points: Tensor) -> dict[str, Tensor]:
        d = self.Derivatives(model, points)
        return BLOCKS["interior"](d) | BLOCKS["gradients"](d)

    def losses(self, net: nn.Module, batch: dict) -> dict[str, Tensor]:
        terms, weights = {}, dict(WEIGHTS)
        if self.gradient_weight is not None:
            weights |= dict.fromkeys(["pde_Eta"], self.gradient_weight * WEIGHTS["pde"])
        d = self._sampled(net, batch, "interior", taylor=self.gradient_weight != 0)
        terms |= BLOCKS["interior"](d)
        if self.gradient_weight != 0:
            if "gradients" in batch and batch["gradients"]["points"] is not batch["interior"]["points"]:
                d = self._sampled(net, batch, "gradients", taylor=True)
            terms |= BLOCKS["gradients"](d)
        for name in [] if self.hard else BUILT_IN:
            terms |= BLOCKS[name](self._sampled(net, batch, name))
        return {name: (weights[name] ** 0.5 * terms[name]).abs().square().mean() for name in terms}

    def forward(self, net: nn.Module, batch: dict) -> Tensor:
        return sum(self.losses(net, batch).values())

    def _sampled(self, net: nn.Module, batch: dict, name: str, taylor: bool = False) -> Derivatives:
        points = batch[name]["points"]
        if isinstance(net, nn.Module):
            points = points.to(next(net.parameters(), points))
        if taylor and torch.compiler.is_compiling() and type(net) is nn.Sequential:
            net = _taylor(net, self.features(points).reshape(-1, 1))
        return self.Derivatives(self.constrain(net), points)
