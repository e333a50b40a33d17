"""Navier-Stokes in three dimensions: a decaying Beltrami flow (Ethier and Steinman).

Compiled by pdec from beltrami.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
coordinate and `d.u_xx` a derivative of a field, each with one value a point. `Problem` puts it together.
"""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

nu = 1.0


class Residuals(nn.Module):
    """The residual, left minus right, of these statements of beltrami.pde.

    line 10: momentum: U_t + dot(U, grad(U)) = -grad(p) + nu*lap(U)
    line 11: mass: div(U) = 0
    """

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "momentum1": d.u_t - nu * (d.u_xx + d.u_yy + d.u_zz) + d.p_x + d.u * d.u_x + d.v * d.u_y + d.w * d.u_z,
            "momentum2": d.v_t - nu * (d.v_xx + d.v_yy + d.v_zz) + d.p_y + d.u * d.v_x + d.v * d.v_y + d.w * d.v_z,
            "momentum3": d.w_t - nu * (d.w_xx + d.w_yy + d.w_zz) + d.p_z + d.u * d.w_x + d.v * d.w_y + d.w * d.w_z,
            "mass": d.u_x + d.v_y + d.w_z,
        }


class GradientTerms(nn.Module):
    """Derivatives of the residual of these statements of beltrami.pde.

    line 10: momentum: U_t + dot(U, grad(U)) = -grad(p) + nu*lap(U)
    line 11: mass: div(U) = 0
    """

    def forward(self, d: Derivatives) -> dict[str, Tensor]:
        return {
            "momentum1_x": (
                d.u_xt - nu * (d.u_xxx + d.u_xyy + d.u_xzz) + d.p_xx + d.u * d.u_xx + d.v * d.u_xy + d.w * d.u_xz
                + d.u_y * d.v_x + d.u_z * d.w_x + d.u_x**2
            ),
            "momentum1_y": (
                d.u_yt - nu * (d.u_xxy + d.u_yyy + d.u_yzz) + d.p_xy + d.u * d.u_xy + d.v * d.u_yy + d.w * d.u_yz
                + d.u_x * d.u_y + d.u_y * d.v_y + d.u_z * d.w_y
            ),
            "momentum1_z": (
                d.u_zt - nu * (d.u_xxz + d.u_yyz + d.u_zzz) + d.p_xz + d.u * d.u_xz + d.v * d.u_yz + d.w * d.u_zz
                + d.u_x * d.u_z + d.u_y * d.v_z + d.u_z * d.w_z
            ),
            "momentum1_t": (
                d.u_tt - nu * (d.u_xxt + d.u_yyt + d.u_zzt) + d.p_xt + d.u * d.u_xt + d.v * d.u_yt + d.w * d.u_zt
                + d.u_t * d.u_x + d.u_y * d.v_t + d.u_z * d.w_t
            ),
            "momentum2_x": (
                d.v_xt - nu * (d.v_xxx + d.v_xyy + d.v_xzz) + d.p_xy + d.u * d.v_xx + d.v * d.v_xy + d.w * d.v_xz
                + d.u_x * d.v_x + d.v_x * d.v_y + d.v_z * d.w_x
            ),
            "momentum2_y": (
                d.v_yt - nu * (d.v_xxy + d.v_yyy + d.v_yzz) + d.p_yy + d.u * d.v_xy + d.v * d.v_yy + d.w * d.v_yz
                + d.u_y * d.v_x + d.v_z * d.w_y + d.v_y**2
            ),
            "momentum2_z": (
                d.v_zt - nu * (d.v_xxz + d.v_yyz + d.v_zzz) + d.p_yz + d.u * d.v_xz + d.v * d.v_yz + d.w * d.v_zz
                + d.u_z * d.v_x + d.v_y * d.v_z + d.v_z * d.w_z
            ),
            "momentum2_t": (
                d.v_tt - nu * (d.v_xxt + d.v_yyt + d.v_zzt) + d.p_yt + d.u * d.v_xt + d.v * d.v_yt + d.w * d.v_zt
                + d.u_t * d.v_x + d.v_t * d.v_y + d.v_z * d.w_t
            ),
            "momentum3_x": (
                d.w_xt - nu * (d.w_xxx + d.w_xyy + d.w_xzz) + d.p_xz + d.u * d.w_xx + d.v * d.w_xy + d.w * d.w_xz
                + d.u_x * d.w_x + d.v_x * d.w_y + d.w_x * d.w_z
            ),
            "momentum3_y": (
                d.w_yt - nu * (d.w_xxy + d.w_yyy + d.w_yzz) + d.p_yz + d.u * d.w_xy + d.v * d.w_yy + d.w * d.w_yz
                + d.u_y * d.w_x + d.v_y * d.w_y + d.w_y * d.w_z
            ),
            "momentum3_z": (
                d.w_zt - nu * (d.w_xxz + d.w_yyz + d.w_zzz) + d.p_zz + d.u * d.w_xz + d.v * d.w_yz + d.w * d.w_zz
                + d.u_z * d.w_x + d.v_z * d.w_y + d.w_z**2
            ),
            "momentum3_t": (
                d.w_tt - nu * (d.w_xxt + d.w_yyt + d.w_zzt) + d.p_zt + d.u * d.w_xt + d.v * d.w_yt + d.w * d.w_zt
                + d.u_t * d.w_x + d.v_t * d.w_y + d.w_t * d.w_z
            ),
            "mass_x": d.u_xx + d.v_xy + d.w_xz,
            "mass_y": d.u_xy + d.v_yy + d.w_yz,
            "mass_z": d.u_xz + d.v_yz + d.w_zz,
            "mass_t": d.u_xt + d.v_yt + d.w_zt,
        }


def initial(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `U = V on t = 0` (beltrami.pde, line 12)."""
    c0 = torch.exp(-nu * d.t)
    c1 = torch.exp(d.x)
    c2 = torch.exp(d.z)
    c3 = torch.exp(d.y)
    return {
        "condition1": d.u + c0 * (c1 * torch.sin(d.y + d.z) + c2 * torch.cos(d.x + d.y)),
        "condition2": d.v + c0 * (c3 * torch.sin(d.x + d.z) + c1 * torch.cos(d.y + d.z)),
        "condition3": d.w + c0 * (c2 * torch.sin(d.x + d.y) + c3 * torch.cos(d.x + d.z)),
    }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `U = V on boundary` (beltrami.pde, line 13)."""
    c0 = torch.exp(-nu * d.t)
    c1 = torch.exp(d.x)
    c2 = torch.exp(d.z)
    c3 = torch.exp(d.y)
    return {
        "condition4": d.u + c0 * (c1 * torch.sin(d.y + d.z) + c2 * torch.cos(d.x + d.y)),
        "condition5": d.v + c0 * (c3 * torch.sin(d.x + d.z) + c1 * torch.cos(d.y + d.z)),
        "condition6": d.w + c0 * (c2 * torch.sin(d.x + d.y) + c3 * torch.cos(d.x + d.z)),
    }


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `p(0, 0, 0, t) = -3/2*exp(-2*nu*t)` (beltrami.pde, line 14)."""
    return {"condition7": d.p + 1.5 * torch.exp(-2 * nu * d.t)}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """For reporting errors only, the answer given by these statements of beltrami.pde.

    line 16: exact u = V[0]
    line 17: exact v = V[1]
    line 18: exact w = V[2]
    line 19: exact p = -dot(V, V)/2
    """
    c0 = torch.exp(-nu * d.t)
    c1 = torch.exp(d.x)
    c2 = torch.exp(d.z)
    c3 = c1 * torch.sin(d.y + d.z) + c2 * torch.cos(d.x + d.y)
    c4 = torch.exp(d.y)
    c5 = c4 * torch.sin(d.x + d.z) + c1 * torch.cos(d.y + d.z)
    c6 = c2 * torch.sin(d.x + d.y) + c4 * torch.cos(d.x + d.z)
    c7 = torch.exp(-2 * nu * d.t)
    return {
        "u": -c0 * c3,
        "v": -c0 * c5,
        "w": -c0 * c6,
        "p": -c7 * c3**2 / 2 - c7 * c6**2 / 2 - c7 * c5**2 / 2,
    }


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from line 12 are built in."""
    net_u, net_v, net_w, net_p = net.unbind(-1)
    c0 = torch.exp(d.x)
    c1 = torch.exp(d.z)
    u = d.t * net_u - c0 * torch.sin(d.y + d.z) - c1 * torch.cos(d.x + d.y)
    c2 = torch.exp(d.y)
    v = d.t * net_v - c2 * torch.sin(d.x + d.z) - c0 * torch.cos(d.y + d.z)
    w = d.t * net_w - c1 * torch.sin(d.x + d.y) - c2 * torch.cos(d.x + d.z)
    return torch.stack([u, v, w, net_p], dim=-1)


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

    x = _coordinate(0)
    y = _coordinate(1)
    z = _coordinate(2)
    t = _coordinate(3)
    u = _derivative(0)
    u_x = _derivative(0, 0)
    u_y = _derivative(0, 1)
    u_z = _derivative(0, 2)
    u_t = _derivative(0, 3)
    u_xx = _derivative(0, 0, 0)
    u_xy = _derivative(0, 0, 1)
    u_xz = _derivative(0, 0, 2)
    u_xt = _derivative(0, 0, 3)
    u_yy = _derivative(0, 1, 1)
    u_yz = _derivative(0, 1, 2)
    u_yt = _derivative(0, 1, 3)
    u_zz = _derivative(0, 2, 2)
    u_zt = _derivative(0, 2, 3)
    u_tt = _derivative(0, 3, 3)
    u_xxx = _derivative(0, 0, 0, 0)
    u_xxy = _derivative(0, 0, 0, 1)
    u_xxz = _derivative(0, 0, 0, 2)
    u_xxt = _derivative(0, 0, 0, 3)
    u_xyy = _derivative(0, 0, 1, 1)
    u_xzz = _derivative(0, 0, 2, 2)
    u_yyy = _derivative(0, 1, 1, 1)
    u_yyz = _derivative(0, 1, 1, 2)
    u_yyt = _derivative(0, 1, 1, 3)
    u_yzz = _derivative(0, 1, 2, 2)
    u_zzz = _derivative(0, 2, 2, 2)
    u_zzt = _derivative(0, 2, 2, 3)
    v = _derivative(1)
    v_x = _derivative(1, 0)
    v_y = _derivative(1, 1)
    v_z = _derivative(1, 2)
    v_t = _derivative(1, 3)
    v_xx = _derivative(1, 0, 0)
    v_xy = _derivative(1, 0, 1)
    v_xz = _derivative(1, 0, 2)
    v_xt = _derivative(1, 0, 3)
    v_yy = _derivative(1, 1, 1)
    v_yz = _derivative(1, 1, 2)
    v_yt = _derivative(1, 1, 3)
    v_zz = _derivative(1, 2, 2)
    v_zt = _derivative(1, 2, 3)
    v_tt = _derivative(1, 3, 3)
    v_xxx = _derivative(1, 0, 0, 0)
    v_xxy = _derivative(1, 0, 0, 1)
    v_xxz = _derivative(1, 0, 0, 2)
    v_xxt = _derivative(1, 0, 0, 3)
    v_xyy = _derivative(1, 0, 1, 1)
    v_xzz = _derivative(1, 0, 2, 2)
    v_yyy = _derivative(1, 1, 1, 1)
    v_yyz = _derivative(1, 1, 1, 2)
    v_yyt = _derivative(1, 1, 1, 3)
    v_yzz = _derivative(1, 1, 2, 2)
    v_zzz = _derivative(1, 2, 2, 2)
    v_zzt = _derivative(1, 2, 2, 3)
    w = _derivative(2)
    w_x = _derivative(2, 0)
    w_y = _derivative(2, 1)
    w_z = _derivative(2, 2)
    w_t = _derivative(2, 3)
    w_xx = _derivative(2, 0, 0)
    w_xy = _derivative(2, 0, 1)
    w_xz = _derivative(2, 0, 2)
    w_xt = _derivative(2, 0, 3)
    w_yy = _derivative(2, 1, 1)
    w_yz = _derivative(2, 1, 2)
    w_yt = _derivative(2, 1, 3)
    w_zz = _derivative(2, 2, 2)
    w_zt = _derivative(2, 2, 3)
    w_tt = _derivative(2, 3, 3)
    w_xxx = _derivative(2, 0, 0, 0)
    w_xxy = _derivative(2, 0, 0, 1)
    w_xxz = _derivative(2, 0, 0, 2)
    w_xxt = _derivative(2, 0, 0, 3)
    w_xyy = _derivative(2, 0, 1, 1)
    w_xzz = _derivative(2, 0, 2, 2)
    w_yyy = _derivative(2, 1, 1, 1)
    w_yyz = _derivative(2, 1, 1, 2)
    w_yyt = _derivative(2, 1, 1, 3)
    w_yzz = _derivative(2, 1, 2, 2)
    w_zzz = _derivative(2, 2, 2, 2)
    w_zzt = _derivative(2, 2, 2, 3)
    p = _derivative(3)
    p_x = _derivative(3, 0)
    p_y = _derivative(3, 1)
    p_z = _derivative(3, 2)
    p_xx = _derivative(3, 0, 0)
    p_xy = _derivative(3, 0, 1)
    p_xz = _derivative(3, 0, 2)
    p_xt = _derivative(3, 0, 3)
    p_yy = _derivative(3, 1, 1)
    p_yz = _derivative(3, 1, 2)
    p_yt = _derivative(3, 1, 3)
    p_zz = _derivative(3, 2, 2)
    p_zt = _derivative(3, 2, 3)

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
    "initial": initial,
    "boundary": boundary,
    "boundary2": boundary2,
    "exact": exact,
}

# Of each term's mean square in the loss.
WEIGHTS = {
    "momentum1": 0.00117,
    "momentum2": 0.00119,
    "momentum3": 0.00114,
    "mass": 0.0153,
    "momentum1_x": 4.48e-07,
    "momentum1_y": 4.37e-07,
    "momentum1_z": 4.74e-07,
    "momentum1_t": 9.02e-08,
    "momentum2_x": 4.56e-07,
    "momentum2_y": 4.45e-07,
    "momentum2_z": 4.82e-07,
    "momentum2_t": 9.19e-08,
    "momentum3_x": 4.38e-07,
    "momentum3_y": 4.27e-07,
    "momentum3_z": 4.63e-07,
    "momentum3_t": 8.83e-08,
    "mass_x": 5.88e-06,
    "mass_y": 5.73e-06,
    "mass_z": 6.22e-06,
    "mass_t": 1.18e-06,
    "condition1": 0.124,
    "condition2": 0.124,
    "condition3": 0.123,
    "condition4": 0.124,
    "condition5": 0.124,
    "condition6": 0.123,
    "condition7": 2.42,
}

MANIFEST = {
    "version": 1,
    "name": "beltrami",
    "source": {
        "name": "beltrami.pde",
        "text": (
            "# Navier-Stokes in three dimensions: a decaying Beltrami flow (Ethier and Steinman).\n"
            "space x in [-1, 1], y in [-1, 1], z in [-1, 1]\n"
            "time  t in [0, 1]\n"
            "field u(x, y, z, t), v(x, y, z, t), w(x, y, z, t), p(x, y, z, t)\n"
            "const nu = 1\n"
            "let U = [u, v, w]\n"
            "let swirl(a, b, c) = exp(a)*sin(b + c) + exp(c)*cos(a + b)\n"
            "let V = -exp(-nu*t)*[swirl(x, y, z), swirl(y, z, x), swirl(z, x, y)]\n"
            "\n"
            "momentum: U_t + dot(U, grad(U)) = -grad(p) + nu*lap(U)\n"
            "mass: div(U) = 0\n"
            "U = V on t = 0\n"
            "U = V on boundary\n"
            "p(0, 0, 0, t) = -3/2*exp(-2*nu*t)\n"
            "\n"
            "exact u = V[0]\n"
            "exact v = V[1]\n"
            "exact w = V[2]\n"
            "exact p = -dot(V, V)/2\n"
        ),
    },
    "coordinates": [
        {"name": "x", "kind": "space", "low": -1.0, "high": 1.0, "line": 2},
        {"name": "y", "kind": "space", "low": -1.0, "high": 1.0, "line": 2},
        {"name": "z", "kind": "space", "low": -1.0, "high": 1.0, "line": 2},
        {"name": "t", "kind": "time", "low": 0.0, "high": 1.0, "line": 3},
    ],
    "start": 0.0,
    "marches": True,
    "fields": [
        {"name": "u", "line": 4, "axes": [0, 1, 2, 3], "orders": [2, 2, 2, 1]},
        {"name": "v", "line": 4, "axes": [0, 1, 2, 3], "orders": [2, 2, 2, 1]},
        {"name": "w", "line": 4, "axes": [0, 1, 2, 3], "orders": [2, 2, 2, 1]},
        {"name": "p", "line": 4, "axes": [0, 1, 2, 3], "orders": [1, 1, 1, 0]},
    ],
    "features": [0, 1, 2, 3],
    "layout": {
        "outputs": [
            {"field": 0, "offset": -0.79, "scale": 2.84},
            {"field": 1, "offset": -0.79, "scale": 2.84},
            {"field": 2, "offset": -0.76, "scale": 2.85},
            {"field": 3, "offset": -0.846, "scale": 0.643},
        ],
        "reads": [[0, []], [1, []], [2, []], [3, []]],
        "ansatz": {
            "u": "t*net - exp(x)*sin(y + z) - exp(z)*cos(x + y)", "v": "t*net - exp(y)*sin(x + z) - exp(x)*cos(y + z)",
            "w": "t*net - exp(z)*sin(x + y) - exp(y)*cos(x + z)",
        },
        "hard": ["condition1", "condition2", "condition3"], "lifted": [0, 1, 2],
    },
    "blocks": [
        {
            "name": "interior", "kind": "equation", "line": 10,
            "region": {"free": [0, 1, 2, 3]},
            "terms": [
                {"name": "momentum1", "line": 10},
                {"name": "momentum2", "line": 10},
                {"name": "momentum3", "line": 10},
                {"name": "mass", "line": 11},
            ],
        },
        {
            "name": "gradients", "kind": "gradient", "line": 10, "of": "interior",
            "region": {"free": [0, 1, 2, 3]},
            "terms": [
                {"name": "momentum1_x", "line": 10, "of": "momentum1", "axis": 0},
                {"name": "momentum1_y", "line": 10, "of": "momentum1", "axis": 1},
                {"name": "momentum1_z", "line": 10, "of": "momentum1", "axis": 2},
                {"name": "momentum1_t", "line": 10, "of": "momentum1", "axis": 3},
                {"name": "momentum2_x", "line": 10, "of": "momentum2", "axis": 0},
                {"name": "momentum2_y", "line": 10, "of": "momentum2", "axis": 1},
                {"name": "momentum2_z", "line": 10, "of": "momentum2", "axis": 2},
                {"name": "momentum2_t", "line": 10, "of": "momentum2", "axis": 3},
                {"name": "momentum3_x", "line": 10, "of": "momentum3", "axis": 0},
                {"name": "momentum3_y", "line": 10, "of": "momentum3", "axis": 1},
                {"name": "momentum3_z", "line": 10, "of": "momentum3", "axis": 2},
                {"name": "momentum3_t", "line": 10, "of": "momentum3", "axis": 3},
                {"name": "mass_x", "line": 11, "of": "mass", "axis": 0},
                {"name": "mass_y", "line": 11, "of": "mass", "axis": 1},
                {"name": "mass_z", "line": 11, "of": "mass", "axis": 2},
                {"name": "mass_t", "line": 11, "of": "mass", "axis": 3},
            ],
        },
        {
            "name": "initial", "kind": "condition", "line": 12,
            "region": {"free": [0, 1, 2], "pins": [[3, 0.0]]},
            "terms": [
                {"name": "condition1", "line": 12, "hard": True},
                {"name": "condition2", "line": 12, "hard": True},
                {"name": "condition3", "line": 12, "hard": True},
            ],
        },
        {
            "name": "boundary", "kind": "condition", "line": 13,
            "region": {"free": [0, 1, 2, 3], "on": [{"kind": "boundary"}]},
            "terms": [
                {"name": "condition4", "line": 13},
                {"name": "condition5", "line": 13},
                {"name": "condition6", "line": 13},
            ],
        },
        {
            "name": "boundary2", "kind": "condition", "line": 14,
            "region": {"free": [3], "pins": [[0, 0.0], [1, 0.0], [2, 0.0]]},
            "terms": [{"name": "condition7", "line": 14}],
        },
        {
            "name": "exact", "kind": "exact", "line": 16,
            "terms": [
                {"name": "u", "line": 16},
                {"name": "v", "line": 17},
                {"name": "w", "line": 18},
                {"name": "p", "line": 19},
            ],
        },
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

    inputs, outputs = 4, 4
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
        start, end = self.window or (0.0, 1.0)
        features = [
            points[..., 0],
            points[..., 1],
            points[..., 2],
            (2 * points[..., 3] - start - end) / (end - start),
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


# `pdec compile` replaces this file only while it matches its checksum: a9fbe943363578b3
