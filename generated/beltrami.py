"""Navier-Stokes in three dimensions: a decaying Beltrami flow (Ethier and Steinman).

Compiled by pdec from beltrami.pde; change that file, not this one. The mathematics comes first: in it `d.x` is a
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
                d.u_xt - nu * d.u_xxx - nu * d.u_xyy - nu * d.u_xzz + d.p_xx + d.u * d.u_xx + d.v * d.u_xy
                + d.w * d.u_xz + d.u_y * d.v_x + d.u_z * d.w_x + d.u_x**2
            ),
            "momentum1_y": (
                d.u_yt - nu * d.u_xxy - nu * d.u_yyy - nu * d.u_yzz + d.p_xy + d.u * d.u_xy + d.v * d.u_yy
                + d.w * d.u_yz + d.u_x * d.u_y + d.u_y * d.v_y + d.u_z * d.w_y
            ),
            "momentum1_z": (
                d.u_zt - nu * d.u_xxz - nu * d.u_yyz - nu * d.u_zzz + d.p_xz + d.u * d.u_xz + d.v * d.u_yz
                + d.w * d.u_zz + d.u_x * d.u_z + d.u_y * d.v_z + d.u_z * d.w_z
            ),
            "momentum1_t": (
                d.u_tt - nu * d.u_xxt - nu * d.u_yyt - nu * d.u_zzt + d.p_xt + d.u * d.u_xt + d.v * d.u_yt
                + d.w * d.u_zt + d.u_t * d.u_x + d.u_y * d.v_t + d.u_z * d.w_t
            ),
            "momentum2_x": (
                d.v_xt - nu * d.v_xxx - nu * d.v_xyy - nu * d.v_xzz + d.p_xy + d.u * d.v_xx + d.v * d.v_xy
                + d.w * d.v_xz + d.u_x * d.v_x + d.v_x * d.v_y + d.v_z * d.w_x
            ),
            "momentum2_y": (
                d.v_yt - nu * d.v_xxy - nu * d.v_yyy - nu * d.v_yzz + d.p_yy + d.u * d.v_xy + d.v * d.v_yy
                + d.w * d.v_yz + d.u_y * d.v_x + d.v_z * d.w_y + d.v_y**2
            ),
            "momentum2_z": (
                d.v_zt - nu * d.v_xxz - nu * d.v_yyz - nu * d.v_zzz + d.p_yz + d.u * d.v_xz + d.v * d.v_yz
                + d.w * d.v_zz + d.u_z * d.v_x + d.v_y * d.v_z + d.v_z * d.w_z
            ),
            "momentum2_t": (
                d.v_tt - nu * d.v_xxt - nu * d.v_yyt - nu * d.v_zzt + d.p_yt + d.u * d.v_xt + d.v * d.v_yt
                + d.w * d.v_zt + d.u_t * d.v_x + d.v_t * d.v_y + d.v_z * d.w_t
            ),
            "momentum3_x": (
                d.w_xt - nu * d.w_xxx - nu * d.w_xyy - nu * d.w_xzz + d.p_xz + d.u * d.w_xx + d.v * d.w_xy
                + d.w * d.w_xz + d.u_x * d.w_x + d.v_x * d.w_y + d.w_x * d.w_z
            ),
            "momentum3_y": (
                d.w_yt - nu * d.w_xxy - nu * d.w_yyy - nu * d.w_yzz + d.p_yz + d.u * d.w_xy + d.v * d.w_yy
                + d.w * d.w_yz + d.u_y * d.w_x + d.v_y * d.w_y + d.w_y * d.w_z
            ),
            "momentum3_z": (
                d.w_zt - nu * d.w_xxz - nu * d.w_yyz - nu * d.w_zzz + d.p_zz + d.u * d.w_xz + d.v * d.w_yz
                + d.w * d.w_zz + d.u_z * d.w_x + d.v_z * d.w_y + d.w_z**2
            ),
            "momentum3_t": (
                d.w_tt - nu * d.w_xxt - nu * d.w_yyt - nu * d.w_zzt + d.p_zt + d.u * d.w_xt + d.v * d.w_yt
                + d.w * d.w_zt + d.u_t * d.w_x + d.v_t * d.w_y + d.w_t * d.w_z
            ),
            "mass_x": d.u_xx + d.v_xy + d.w_xz,
            "mass_y": d.u_xy + d.v_yy + d.w_yz,
            "mass_z": d.u_xz + d.v_yz + d.w_zz,
            "mass_t": d.u_xt + d.v_yt + d.w_zt,
        }


def initial(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `U = V on t = 0`, at t = 0 (beltrami.pde, line 12)."""
    c0 = torch.exp(-nu * d.t)
    c1 = torch.exp(d.x)
    c2 = d.y + d.z
    c3 = torch.exp(d.z)
    c4 = d.x + d.y
    c5 = torch.exp(d.y)
    c6 = d.x + d.z
    return {
        "condition1": d.u + c0 * (c1 * torch.sin(c2) + c3 * torch.cos(c4)),
        "condition2": d.v + c0 * (c5 * torch.sin(c6) + c1 * torch.cos(c2)),
        "condition3": d.w + c0 * (c3 * torch.sin(c4) + c5 * torch.cos(c6)),
    }


def boundary(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `U = V on boundary` (beltrami.pde, line 13)."""
    c0 = torch.exp(-nu * d.t)
    c1 = torch.exp(d.x)
    c2 = d.y + d.z
    c3 = torch.exp(d.z)
    c4 = d.x + d.y
    c5 = torch.exp(d.y)
    c6 = d.x + d.z
    return {
        "condition4": d.u + c0 * (c1 * torch.sin(c2) + c3 * torch.cos(c4)),
        "condition5": d.v + c0 * (c5 * torch.sin(c6) + c1 * torch.cos(c2)),
        "condition6": d.w + c0 * (c3 * torch.sin(c4) + c5 * torch.cos(c6)),
    }


def boundary2(d: Derivatives) -> dict[str, Tensor]:
    """The residual of `p(0, 0, 0, t) = -3/2*exp(-2*nu*t)`, at x = 0, y = 0, z = 0 (beltrami.pde, line 14)."""
    return {"condition7": d.p + 1.5 * torch.exp(-2 * nu * d.t)}


def exact(d: Derivatives) -> dict[str, Tensor]:
    """The known answer, which training never sees: these statements of beltrami.pde.

    line 16: exact u = V[0]
    line 17: exact v = V[1]
    line 18: exact w = V[2]
    line 19: exact p = -dot(V, V)/2
    """
    c0 = torch.exp(-nu * d.t)
    c1 = torch.exp(d.x)
    c2 = d.y + d.z
    c3 = torch.exp(d.z)
    c4 = d.x + d.y
    c5 = c1 * torch.sin(c2) + c3 * torch.cos(c4)
    c6 = torch.exp(d.y)
    c7 = d.x + d.z
    c8 = c6 * torch.sin(c7) + c1 * torch.cos(c2)
    c9 = c3 * torch.sin(c4) + c6 * torch.cos(c7)
    c10 = torch.exp(-2 * nu * d.t)
    return {
        "u": -c0 * c5,
        "v": -c0 * c8,
        "w": -c0 * c9,
        "p": -c10 * c5**2 / 2 - c10 * c9**2 / 2 - c10 * c8**2 / 2,
    }


def ansatz(d: Derivatives, net: Tensor) -> Tensor:
    """The fields, from the network's outputs. Conditions from lines 12, 13 are built in."""
    net_u, net_v, net_w, net_p = net.unbind(-1)
    c0 = 1 - d.x**2
    c1 = 1 - d.y**2
    c2 = 1 - d.z**2
    c3 = torch.exp(d.z)
    c4 = math.cos(2) * c3
    c5 = torch.exp(d.x)
    c6 = math.sin(2) * c5
    c7 = d.y - 1
    c8 = torch.sin(c7)
    c9 = math.exp(-1) * c8
    c10 = d.z - 1
    c11 = torch.sin(c10)
    c12 = math.exp(-1) * c11
    c13 = d.y + d.z
    c14 = torch.sin(c13)
    c15 = math.exp(-1) * c14
    c16 = c5 * c8
    c17 = c5 * c11
    c18 = d.x - 1
    c19 = torch.cos(c18)
    c20 = math.exp(-1) * c19
    c21 = c3 * c19
    c22 = torch.cos(c7)
    c23 = math.exp(-1) * c22
    c24 = c3 * c22
    c25 = d.x + d.y
    c26 = torch.cos(c25)
    c27 = math.exp(-1) * c26
    c28 = torch.exp(-nu * d.t)
    c29 = (math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)) * c28
    c30 = c28 * (c4 + c12)
    c31 = c28 * (c20 - c6)
    c32 = c28 * (c17 + c21)
    c33 = c28 * (c9 + c23)
    c34 = c28 * (c15 + c24)
    c35 = c28 * (c16 + c27)
    c36 = d.x + 1
    c37 = (math.exp(-1) - math.e * math.sin(2)) * c28
    c38 = (
        c36
        * (-c37 + c29 + math.exp(-1) - math.e * math.sin(2) - math.cos(2) * math.exp(-1) + math.exp(-1) * math.sin(2))
        / 2
    )
    c39 = math.e * c11
    c40 = c36 * (c3 - c4 + c39 - c12 - c28 * (c3 + c39) + c30) / 2
    c41 = math.e * c8
    c42 = d.y + 1
    c43 = torch.cos(c42)
    c44 = math.exp(-1) * c43
    c45 = c36 * (c41 - c9 - c23 + c44 - c28 * (c41 + c44) + c33) / 2
    c46 = math.e * c14
    c47 = c3 * c43
    c48 = torch.cos(c36)
    c49 = math.exp(-1) * c48
    c50 = math.exp(-1) * c28
    c51 = math.cos(2) * math.exp(-1) * c28
    c52 = (
        c6 - c20 + c49 + c50 - math.exp(-1) * c48 * c28 - c29 + c31
        - c36 * (c50 - c51 - math.exp(-1) + math.cos(2) * math.exp(-1)) / 2 + c38 - math.exp(-1)
        + math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)
    )
    c53 = c42 * c52 / 2
    c54 = d.z + 1
    c55 = torch.sin(c54)
    c56 = math.exp(-1) * c55
    c57 = c5 * c55
    c58 = c3 * c48
    c59 = c28 * (c3 + c56)
    c60 = math.e * c55
    c61 = math.e * c19
    c62 = math.e * c22
    c63 = math.e * c26
    c64 = torch.sin(c42)
    c65 = math.exp(-1) * c64
    c66 = c5 * c64
    c67 = math.e * math.cos(2) * c28
    c68 = math.e * c19 * c28
    c69 = c28 * (c62 + c65)
    c70 = math.e * c28
    c71 = c36 * (-c70 + c67 + math.e - math.e * math.cos(2)) / 2
    c72 = math.e * c43
    c73 = math.e * c64
    c74 = math.e * c48
    c75 = (math.e + math.exp(-1) * math.sin(2)) * c28
    c76 = (math.e * math.cos(2) + math.e * math.sin(2)) * c28
    c77 = (
        c6 - c61 + c74 - c67 + c68 + c75 - c28 * (c6 + c74) + c71
        - c36 * (c75 - c76 - math.e + math.e * math.cos(2) + math.e * math.sin(2) - math.exp(-1) * math.sin(2)) / 2
        - math.e + math.e * math.cos(2) - math.exp(-1) * math.sin(2)
    )
    c78 = (
        -c6 - c61 - c62 + c63 + c9 - c65 - c16 + c66 + c20 + c23 - c27 - c67 + c68 + c29 + c69 - c28 * (c63 + c66) - c31
        - c33 + c35 + c71 - c38 - c36 * (-c62 + c72 + c73 - c65 - c28 * (c72 + c73) + c69) / 2 + c45 - c42 * c77 / 2
        + c53 + math.e * math.cos(2) - math.cos(2) * math.exp(-1) + math.exp(-1) * math.sin(2)
    )
    u = (
        d.t * c0 * c1 * c2 * net_u - c4 + c6 - c9 - c12 + c15 + c16 + c17 - c5 * c14 - c20 + c21 - c23 + c24 + c27
        - c3 * c26 - c29 + c30 + c31 - c32 + c33 - c34 - c35 + c38 - c40 - c45
        + c36 * (c46 - c15 - c24 + c47 - c28 * (c46 + c47) + c34) / 2 - c53
        + c42
        * (
            -c3 + c4 + c12 - c56 - c17 + c57 - c21 + c58 + c59 - c30 + c32 - c28 * (c57 + c58) + c40
            - c36 * (-c3 + c4 + c60 - c56 + c59 - c28 * (c4 + c60)) / 2
        ) / 2 + c54 * c78 / 2 + math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)
    )
    c79 = math.cos(2) * c5
    c80 = torch.exp(d.y)
    c81 = math.sin(2) * c80
    c82 = torch.sin(c18)
    c83 = math.exp(-1) * c82
    c84 = d.x + d.z
    c85 = torch.sin(c84)
    c86 = math.exp(-1) * c85
    c87 = c80 * c82
    c88 = c80 * c11
    c89 = c5 * c22
    c90 = torch.cos(c10)
    c91 = math.exp(-1) * c90
    c92 = c5 * c90
    c93 = torch.cos(c13)
    c94 = math.exp(-1) * c93
    c95 = c28 * (c79 + c83)
    c96 = c28 * (c23 - c81)
    c97 = c28 * (c87 + c89)
    c98 = c28 * (c12 + c91)
    c99 = c28 * (c86 + c92)
    c100 = c28 * (c88 + c94)
    c101 = c36 * (-c67 + c29 + math.e * math.cos(2) - math.cos(2) * math.exp(-1) + math.exp(-1) * math.sin(2)) / 2
    c102 = c36 * (c81 + c62 - c23 - math.e * c22 * c28 + c96) / 2
    c103 = math.e * c90
    c104 = c36 * (c103 - c12 + c56 - c91 - c28 * (c103 + c56) + c98) / 2
    c105 = math.e * c93
    c106 = c80 * c55
    c107 = math.e * c82
    c108 = (
        c5 - c79 + c107 - c83 + c37 - c28 * (c5 + c107) - c29 + c95
        - c36 * (-c70 + c37 + math.e - math.exp(-1) + math.e * math.sin(2)) / 2 + c101 - math.exp(-1)
        + math.e * math.sin(2) + math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)
    )
    c109 = c42 * c108 / 2
    c110 = math.e * c85
    c111 = torch.cos(c54)
    c112 = math.exp(-1) * c111
    c113 = c5 * c111
    c114 = c28 * (c39 + c112)
    c115 = math.e * c111
    c116 = (
        -c39 + c110 + c12 - c86 + c91 - c92 - c112 + c113 + c114 - c28 * (c110 + c113) - c98 + c99
        - c36 * (c115 - c39 + c60 - c112 - c28 * (c115 + c60) + c114) / 2 + c104
    )
    c117 = torch.sin(c36)
    c118 = math.exp(-1) * c117
    c119 = c80 * c117
    c120 = c5 * c43
    c121 = math.exp(-1) * c43 * c28
    c122 = c28 * (c5 + c118)
    c123 = c36 * (c50 - c75 + math.e - math.exp(-1) + math.exp(-1) * math.sin(2)) / 2
    c124 = math.e * c117
    c125 = (
        -c5 + c79 + c124 - c118 - c50 + c51 + c122 - c28 * (c79 + c124) + c123
        - c36 * (c51 - c76 + math.e * math.cos(2) + math.e * math.sin(2) - math.cos(2) * math.exp(-1)) / 2
        + math.exp(-1) - math.cos(2) * math.exp(-1)
    )
    c126 = (
        -c5 + c79 - c81 + c83 - c118 - c87 + c119 + c23 - c89 - c44 + c120 - c50 + c121 + c122 + c29 - c95 - c96 + c97
        - c28 * (c119 + c120) + c123 - c101 - c36 * (c81 + c72 - c44 + c121 - c28 * (c81 + c72)) / 2 + c102
        - c42 * c125 / 2 + c109 + math.exp(-1) - math.cos(2) * math.exp(-1) + math.exp(-1) * math.sin(2)
    )
    v = (
        d.t * c0 * c1 * c2 * net_v - c79 + c81 - c83 - c12 + c86 + c87 + c88 - c80 * c85 - c23 + c89 - c91 + c92 + c94
        - c5 * c93 - c29 + c95 + c96 - c97 + c98 - c99 - c100 + c101 - c102 - c104
        + c36 * (c105 - c88 + c106 - c94 - c28 * (c105 + c106) + c100) / 2 - c109 + c42 * c116 / 2 + c54 * c126 / 2
        + math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)
    )
    c127 = math.cos(2) * c80
    c128 = math.sin(2) * c3
    c129 = torch.sin(c25)
    c130 = math.exp(-1) * c129
    c131 = c3 * c82
    c132 = c3 * c8
    c133 = c80 * c19
    c134 = c80 * c90
    c135 = torch.cos(c84)
    c136 = math.exp(-1) * c135
    c137 = c28 * (c127 + c9)
    c138 = c28 * (c91 - c128)
    c139 = c28 * (c83 + c20)
    c140 = c28 * (c130 + c133)
    c141 = c28 * (c132 + c134)
    c142 = c28 * (c131 + c136)
    c143 = c36 * (-c50 + c29 + math.exp(-1) - math.cos(2) * math.exp(-1) + math.exp(-1) * math.sin(2)) / 2
    c144 = c36 * (c128 - c91 + c112 - math.exp(-1) * c111 * c28 + c138) / 2
    c145 = c36 * (c80 - c127 - c9 + c65 - c28 * (c80 + c65) + c137) / 2
    c146 = c3 * c64
    c147 = c80 * c111
    c148 = (
        c61 - c83 + c118 - c20 + c67 - c29 - c28 * (c61 + c118) + c139
        - c36 * (c67 - c75 + math.e - math.e * math.cos(2) + math.exp(-1) * math.sin(2)) / 2 + c143
        - math.e * math.cos(2) + math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)
    )
    c149 = c42 * c148 / 2
    c150 = math.e * c135
    c151 = c3 * c117
    c152 = math.e * c90 * c28
    c153 = math.e * c129
    c154 = c80 * c48
    c155 = c28 * (c80 + c41)
    c156 = c28 * (c107 + c49)
    c157 = c36 * (-c51 + c37 - math.exp(-1) + math.e * math.sin(2) + math.cos(2) * math.exp(-1)) / 2
    c158 = (
        c74 - c107 + c124 + c70 - c49 - c37 - c28 * (c74 + c124) + c156
        - c36 * (c70 - c76 - math.e + math.e * math.cos(2) + math.e * math.sin(2)) / 2 + c157 - math.e + math.exp(-1)
        - math.e * math.sin(2)
    )
    c159 = (
        -c80 + c127 - c107 - c41 + c153 + c83 + c9 - c130 + c20 - c133 - c49 + c154 - c37 + c155 + c29 - c137 + c156
        - c28 * (c153 + c154) - c139 + c140 + c157 - c143
        - c36 * (-c80 + c127 - c41 + c73 + c155 - c28 * (c127 + c73)) / 2 + c145 - c42 * c158 / 2 + c149 + math.exp(-1)
        - math.e * math.sin(2) - math.cos(2) * math.exp(-1) + math.exp(-1) * math.sin(2)
    )
    w = (
        d.t * c0 * c1 * c2 * net_w - c127 + c128 - c83 - c9 + c130 + c131 + c132 - c3 * c129 - c20 + c133 - c91 + c134
        + c136 - c80 * c135 - c29 + c137 + c138 + c139 - c140 - c141 - c142 + c143 - c144 - c145
        + c36 * (-c132 + c146 - c134 + c147 + c141 - c28 * (c146 + c147)) / 2 - c149
        + c42
        * (
            -c128 - c103 + c150 - c131 + c151 + c91 - c136 + c152 - c28 * (c150 + c151) - c138 + c142
            - c36 * (c128 - c103 + c115 + c152 - c28 * (c128 + c115)) / 2 + c144
        ) / 2 + c54 * c159 / 2 + math.cos(2) * math.exp(-1) - math.exp(-1) * math.sin(2)
    )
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
            "u": (
                "t*(1 - x^2)*(1 - y^2)*(1 - z^2)*net - cos(2)*exp(z) + sin(2)*exp(x) - exp(-1)*sin(y - 1) - exp(-1)*sin"
                "(z - 1) + exp(-1)*sin(y + z) + exp(x)*sin(y - 1) + exp(x)*sin(z - 1) - exp(x)*sin(y + z) - exp(-1)*cos"
                "(x - 1) + exp(z)*cos(x - 1) - exp(-1)*cos(y - 1) + exp(z)*cos(y - 1) + exp(-1)*cos(x + y) - exp(z)*cos"
                "(x + y) - (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(cos(2)*exp(z) + exp(-1)*sin(z - 1"
                ")) + exp(-nu*t)*(exp(-1)*cos(x - 1) - sin(2)*exp(x)) - exp(-nu*t)*(exp(x)*sin(z - 1) + exp(z)*cos(x - "
                "1)) + exp(-nu*t)*(exp(-1)*sin(y - 1) + exp(-1)*cos(y - 1)) - exp(-nu*t)*(exp(-1)*sin(y + z) + exp(z)*c"
                "os(y - 1)) - exp(-nu*t)*(exp(x)*sin(y - 1) + exp(-1)*cos(x + y)) + (x + 1)*(-(exp(-1) - exp(1)*sin(2))"
                "*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - exp(1)*sin(2) - cos(2)*exp(-1) "
                "+ exp(-1)*sin(2))/2 - (x + 1)*(exp(z) - cos(2)*exp(z) + exp(1)*sin(z - 1) - exp(-1)*sin(z - 1) - exp(-"
                "nu*t)*(exp(z) + exp(1)*sin(z - 1)) + exp(-nu*t)*(cos(2)*exp(z) + exp(-1)*sin(z - 1)))/2 - (x + 1)*(exp"
                "(1)*sin(y - 1) - exp(-1)*sin(y - 1) - exp(-1)*cos(y - 1) + exp(-1)*cos(y + 1) - exp(-nu*t)*(exp(1)*sin"
                "(y - 1) + exp(-1)*cos(y + 1)) + exp(-nu*t)*(exp(-1)*sin(y - 1) + exp(-1)*cos(y - 1)))/2 + (x + 1)*(exp"
                "(1)*sin(y + z) - exp(-1)*sin(y + z) - exp(z)*cos(y - 1) + exp(z)*cos(y + 1) - exp(-nu*t)*(exp(1)*sin(y"
                " + z) + exp(z)*cos(y + 1)) + exp(-nu*t)*(exp(-1)*sin(y + z) + exp(z)*cos(y - 1)))/2 - (y + 1)*(sin(2)*"
                "exp(x) - exp(-1)*cos(x - 1) + exp(-1)*cos(x + 1) + exp(-1)*exp(-nu*t) - exp(-1)*cos(x + 1)*exp(-nu*t) "
                "- (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(exp(-1)*cos(x - 1) - sin(2)*exp(x)) - (x "
                "+ 1)*(exp(-1)*exp(-nu*t) - cos(2)*exp(-1)*exp(-nu*t) - exp(-1) + cos(2)*exp(-1))/2 + (x + 1)*(-(exp(-1"
                ") - exp(1)*sin(2))*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - exp(1)*sin(2)"
                " - cos(2)*exp(-1) + exp(-1)*sin(2))/2 - exp(-1) + cos(2)*exp(-1) - exp(-1)*sin(2))/2 + (y + 1)*(-exp(z"
                ") + cos(2)*exp(z) + exp(-1)*sin(z - 1) - exp(-1)*sin(z + 1) - exp(x)*sin(z - 1) + exp(x)*sin(z + 1) - "
                "exp(z)*cos(x - 1) + exp(z)*cos(x + 1) + exp(-nu*t)*(exp(z) + exp(-1)*sin(z + 1)) - exp(-nu*t)*(cos(2)*"
                "exp(z) + exp(-1)*sin(z - 1)) + exp(-nu*t)*(exp(x)*sin(z - 1) + exp(z)*cos(x - 1)) - exp(-nu*t)*(exp(x)"
                "*sin(z + 1) + exp(z)*cos(x + 1)) + (x + 1)*(exp(z) - cos(2)*exp(z) + exp(1)*sin(z - 1) - exp(-1)*sin(z"
                " - 1) - exp(-nu*t)*(exp(z) + exp(1)*sin(z - 1)) + exp(-nu*t)*(cos(2)*exp(z) + exp(-1)*sin(z - 1)))/2 -"
                " (x + 1)*(-exp(z) + cos(2)*exp(z) + exp(1)*sin(z + 1) - exp(-1)*sin(z + 1) + exp(-nu*t)*(exp(z) + exp("
                "-1)*sin(z + 1)) - exp(-nu*t)*(cos(2)*exp(z) + exp(1)*sin(z + 1)))/2)/2 + (z + 1)*(-sin(2)*exp(x) - exp"
                "(1)*cos(x - 1) - exp(1)*cos(y - 1) + exp(1)*cos(x + y) + exp(-1)*sin(y - 1) - exp(-1)*sin(y + 1) - exp"
                "(x)*sin(y - 1) + exp(x)*sin(y + 1) + exp(-1)*cos(x - 1) + exp(-1)*cos(y - 1) - exp(-1)*cos(x + y) - ex"
                "p(1)*cos(2)*exp(-nu*t) + exp(1)*cos(x - 1)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) +"
                " exp(-nu*t)*(exp(1)*cos(y - 1) + exp(-1)*sin(y + 1)) - exp(-nu*t)*(exp(1)*cos(x + y) + exp(x)*sin(y + "
                "1)) - exp(-nu*t)*(exp(-1)*cos(x - 1) - sin(2)*exp(x)) - exp(-nu*t)*(exp(-1)*sin(y - 1) + exp(-1)*cos(y"
                " - 1)) + exp(-nu*t)*(exp(x)*sin(y - 1) + exp(-1)*cos(x + y)) + (x + 1)*(-exp(1)*exp(-nu*t) + exp(1)*co"
                "s(2)*exp(-nu*t) + exp(1) - exp(1)*cos(2))/2 - (x + 1)*(-(exp(-1) - exp(1)*sin(2))*exp(-nu*t) + (cos(2)"
                "*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - exp(1)*sin(2) - cos(2)*exp(-1) + exp(-1)*sin(2))/2 -"
                " (x + 1)*(-exp(1)*cos(y - 1) + exp(1)*cos(y + 1) + exp(1)*sin(y + 1) - exp(-1)*sin(y + 1) - exp(-nu*t)"
                "*(exp(1)*cos(y + 1) + exp(1)*sin(y + 1)) + exp(-nu*t)*(exp(1)*cos(y - 1) + exp(-1)*sin(y + 1)))/2 + (x"
                " + 1)*(exp(1)*sin(y - 1) - exp(-1)*sin(y - 1) - exp(-1)*cos(y - 1) + exp(-1)*cos(y + 1) - exp(-nu*t)*("
                "exp(1)*sin(y - 1) + exp(-1)*cos(y + 1)) + exp(-nu*t)*(exp(-1)*sin(y - 1) + exp(-1)*cos(y - 1)))/2 - (y"
                " + 1)*(sin(2)*exp(x) - exp(1)*cos(x - 1) + exp(1)*cos(x + 1) - exp(1)*cos(2)*exp(-nu*t) + exp(1)*cos(x"
                " - 1)*exp(-nu*t) + (exp(1) + exp(-1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(sin(2)*exp(x) + exp(1)*cos(x + 1"
                ")) + (x + 1)*(-exp(1)*exp(-nu*t) + exp(1)*cos(2)*exp(-nu*t) + exp(1) - exp(1)*cos(2))/2 - (x + 1)*((ex"
                "p(1) + exp(-1)*sin(2))*exp(-nu*t) - (exp(1)*cos(2) + exp(1)*sin(2))*exp(-nu*t) - exp(1) + exp(1)*cos(2"
                ") + exp(1)*sin(2) - exp(-1)*sin(2))/2 - exp(1) + exp(1)*cos(2) - exp(-1)*sin(2))/2 + (y + 1)*(sin(2)*e"
                "xp(x) - exp(-1)*cos(x - 1) + exp(-1)*cos(x + 1) + exp(-1)*exp(-nu*t) - exp(-1)*cos(x + 1)*exp(-nu*t) -"
                " (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(exp(-1)*cos(x - 1) - sin(2)*exp(x)) - (x +"
                " 1)*(exp(-1)*exp(-nu*t) - cos(2)*exp(-1)*exp(-nu*t) - exp(-1) + cos(2)*exp(-1))/2 + (x + 1)*(-(exp(-1)"
                " - exp(1)*sin(2))*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - exp(1)*sin(2) "
                "- cos(2)*exp(-1) + exp(-1)*sin(2))/2 - exp(-1) + cos(2)*exp(-1) - exp(-1)*sin(2))/2 + exp(1)*cos(2) - "
                "cos(2)*exp(-1) + exp(-1)*sin(2))/2 + cos(2)*exp(-1) - exp(-1)*sin(2)"
            ),
            "v": (
                "t*(1 - x^2)*(1 - y^2)*(1 - z^2)*net - cos(2)*exp(x) + sin(2)*exp(y) - exp(-1)*sin(x - 1) - exp(-1)*sin"
                "(z - 1) + exp(-1)*sin(x + z) + exp(y)*sin(x - 1) + exp(y)*sin(z - 1) - exp(y)*sin(x + z) - exp(-1)*cos"
                "(y - 1) + exp(x)*cos(y - 1) - exp(-1)*cos(z - 1) + exp(x)*cos(z - 1) + exp(-1)*cos(y + z) - exp(x)*cos"
                "(y + z) - (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(cos(2)*exp(x) + exp(-1)*sin(x - 1"
                ")) + exp(-nu*t)*(exp(-1)*cos(y - 1) - sin(2)*exp(y)) - exp(-nu*t)*(exp(y)*sin(x - 1) + exp(x)*cos(y - "
                "1)) + exp(-nu*t)*(exp(-1)*sin(z - 1) + exp(-1)*cos(z - 1)) - exp(-nu*t)*(exp(-1)*sin(x + z) + exp(x)*c"
                "os(z - 1)) - exp(-nu*t)*(exp(y)*sin(z - 1) + exp(-1)*cos(y + z)) + (x + 1)*(-exp(1)*cos(2)*exp(-nu*t) "
                "+ (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(1)*cos(2) - cos(2)*exp(-1) + exp(-1)*sin(2))/2 - "
                "(x + 1)*(sin(2)*exp(y) + exp(1)*cos(y - 1) - exp(-1)*cos(y - 1) - exp(1)*cos(y - 1)*exp(-nu*t) + exp(-"
                "nu*t)*(exp(-1)*cos(y - 1) - sin(2)*exp(y)))/2 - (x + 1)*(exp(1)*cos(z - 1) - exp(-1)*sin(z - 1) + exp("
                "-1)*sin(z + 1) - exp(-1)*cos(z - 1) - exp(-nu*t)*(exp(1)*cos(z - 1) + exp(-1)*sin(z + 1)) + exp(-nu*t)"
                "*(exp(-1)*sin(z - 1) + exp(-1)*cos(z - 1)))/2 + (x + 1)*(exp(1)*cos(y + z) - exp(y)*sin(z - 1) + exp(y"
                ")*sin(z + 1) - exp(-1)*cos(y + z) - exp(-nu*t)*(exp(1)*cos(y + z) + exp(y)*sin(z + 1)) + exp(-nu*t)*(e"
                "xp(y)*sin(z - 1) + exp(-1)*cos(y + z)))/2 - (y + 1)*(exp(x) - cos(2)*exp(x) + exp(1)*sin(x - 1) - exp("
                "-1)*sin(x - 1) + (exp(-1) - exp(1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(exp(x) + exp(1)*sin(x - 1)) - (cos"
                "(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(cos(2)*exp(x) + exp(-1)*sin(x - 1)) - (x + 1)*("
                "-exp(1)*exp(-nu*t) + (exp(-1) - exp(1)*sin(2))*exp(-nu*t) + exp(1) - exp(-1) + exp(1)*sin(2))/2 + (x +"
                " 1)*(-exp(1)*cos(2)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(1)*cos(2) - cos(2)"
                "*exp(-1) + exp(-1)*sin(2))/2 - exp(-1) + exp(1)*sin(2) + cos(2)*exp(-1) - exp(-1)*sin(2))/2 + (y + 1)*"
                "(-exp(1)*sin(z - 1) + exp(1)*sin(x + z) + exp(-1)*sin(z - 1) - exp(-1)*sin(x + z) + exp(-1)*cos(z - 1)"
                " - exp(x)*cos(z - 1) - exp(-1)*cos(z + 1) + exp(x)*cos(z + 1) + exp(-nu*t)*(exp(1)*sin(z - 1) + exp(-1"
                ")*cos(z + 1)) - exp(-nu*t)*(exp(1)*sin(x + z) + exp(x)*cos(z + 1)) - exp(-nu*t)*(exp(-1)*sin(z - 1) + "
                "exp(-1)*cos(z - 1)) + exp(-nu*t)*(exp(-1)*sin(x + z) + exp(x)*cos(z - 1)) - (x + 1)*(exp(1)*cos(z + 1)"
                " - exp(1)*sin(z - 1) + exp(1)*sin(z + 1) - exp(-1)*cos(z + 1) - exp(-nu*t)*(exp(1)*cos(z + 1) + exp(1)"
                "*sin(z + 1)) + exp(-nu*t)*(exp(1)*sin(z - 1) + exp(-1)*cos(z + 1)))/2 + (x + 1)*(exp(1)*cos(z - 1) - e"
                "xp(-1)*sin(z - 1) + exp(-1)*sin(z + 1) - exp(-1)*cos(z - 1) - exp(-nu*t)*(exp(1)*cos(z - 1) + exp(-1)*"
                "sin(z + 1)) + exp(-nu*t)*(exp(-1)*sin(z - 1) + exp(-1)*cos(z - 1)))/2)/2 + (z + 1)*(-exp(x) + cos(2)*e"
                "xp(x) - sin(2)*exp(y) + exp(-1)*sin(x - 1) - exp(-1)*sin(x + 1) - exp(y)*sin(x - 1) + exp(y)*sin(x + 1"
                ") + exp(-1)*cos(y - 1) - exp(x)*cos(y - 1) - exp(-1)*cos(y + 1) + exp(x)*cos(y + 1) - exp(-1)*exp(-nu*"
                "t) + exp(-1)*cos(y + 1)*exp(-nu*t) + exp(-nu*t)*(exp(x) + exp(-1)*sin(x + 1)) + (cos(2)*exp(-1) - exp("
                "-1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(cos(2)*exp(x) + exp(-1)*sin(x - 1)) - exp(-nu*t)*(exp(-1)*cos(y -"
                " 1) - sin(2)*exp(y)) + exp(-nu*t)*(exp(y)*sin(x - 1) + exp(x)*cos(y - 1)) - exp(-nu*t)*(exp(y)*sin(x +"
                " 1) + exp(x)*cos(y + 1)) + (x + 1)*(exp(-1)*exp(-nu*t) - (exp(1) + exp(-1)*sin(2))*exp(-nu*t) + exp(1)"
                " - exp(-1) + exp(-1)*sin(2))/2 - (x + 1)*(-exp(1)*cos(2)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2)"
                ")*exp(-nu*t) + exp(1)*cos(2) - cos(2)*exp(-1) + exp(-1)*sin(2))/2 - (x + 1)*(sin(2)*exp(y) + exp(1)*co"
                "s(y + 1) - exp(-1)*cos(y + 1) + exp(-1)*cos(y + 1)*exp(-nu*t) - exp(-nu*t)*(sin(2)*exp(y) + exp(1)*cos"
                "(y + 1)))/2 + (x + 1)*(sin(2)*exp(y) + exp(1)*cos(y - 1) - exp(-1)*cos(y - 1) - exp(1)*cos(y - 1)*exp("
                "-nu*t) + exp(-nu*t)*(exp(-1)*cos(y - 1) - sin(2)*exp(y)))/2 - (y + 1)*(-exp(x) + cos(2)*exp(x) + exp(1"
                ")*sin(x + 1) - exp(-1)*sin(x + 1) - exp(-1)*exp(-nu*t) + cos(2)*exp(-1)*exp(-nu*t) + exp(-nu*t)*(exp(x"
                ") + exp(-1)*sin(x + 1)) - exp(-nu*t)*(cos(2)*exp(x) + exp(1)*sin(x + 1)) + (x + 1)*(exp(-1)*exp(-nu*t)"
                " - (exp(1) + exp(-1)*sin(2))*exp(-nu*t) + exp(1) - exp(-1) + exp(-1)*sin(2))/2 - (x + 1)*(cos(2)*exp(-"
                "1)*exp(-nu*t) - (exp(1)*cos(2) + exp(1)*sin(2))*exp(-nu*t) + exp(1)*cos(2) + exp(1)*sin(2) - cos(2)*ex"
                "p(-1))/2 + exp(-1) - cos(2)*exp(-1))/2 + (y + 1)*(exp(x) - cos(2)*exp(x) + exp(1)*sin(x - 1) - exp(-1)"
                "*sin(x - 1) + (exp(-1) - exp(1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(exp(x) + exp(1)*sin(x - 1)) - (cos(2)"
                "*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(cos(2)*exp(x) + exp(-1)*sin(x - 1)) - (x + 1)*(-ex"
                "p(1)*exp(-nu*t) + (exp(-1) - exp(1)*sin(2))*exp(-nu*t) + exp(1) - exp(-1) + exp(1)*sin(2))/2 + (x + 1)"
                "*(-exp(1)*cos(2)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(1)*cos(2) - cos(2)*ex"
                "p(-1) + exp(-1)*sin(2))/2 - exp(-1) + exp(1)*sin(2) + cos(2)*exp(-1) - exp(-1)*sin(2))/2 + exp(-1) - c"
                "os(2)*exp(-1) + exp(-1)*sin(2))/2 + cos(2)*exp(-1) - exp(-1)*sin(2)"
            ),
            "w": (
                "t*(1 - x^2)*(1 - y^2)*(1 - z^2)*net - cos(2)*exp(y) + sin(2)*exp(z) - exp(-1)*sin(x - 1) - exp(-1)*sin"
                "(y - 1) + exp(-1)*sin(x + y) + exp(z)*sin(x - 1) + exp(z)*sin(y - 1) - exp(z)*sin(x + y) - exp(-1)*cos"
                "(x - 1) + exp(y)*cos(x - 1) - exp(-1)*cos(z - 1) + exp(y)*cos(z - 1) + exp(-1)*cos(x + z) - exp(y)*cos"
                "(x + z) - (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(cos(2)*exp(y) + exp(-1)*sin(y - 1"
                ")) + exp(-nu*t)*(exp(-1)*cos(z - 1) - sin(2)*exp(z)) + exp(-nu*t)*(exp(-1)*sin(x - 1) + exp(-1)*cos(x "
                "- 1)) - exp(-nu*t)*(exp(-1)*sin(x + y) + exp(y)*cos(x - 1)) - exp(-nu*t)*(exp(z)*sin(y - 1) + exp(y)*c"
                "os(z - 1)) - exp(-nu*t)*(exp(z)*sin(x - 1) + exp(-1)*cos(x + z)) + (x + 1)*(-exp(-1)*exp(-nu*t) + (cos"
                "(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - cos(2)*exp(-1) + exp(-1)*sin(2))/2 - (x + 1)*(sin"
                "(2)*exp(z) - exp(-1)*cos(z - 1) + exp(-1)*cos(z + 1) - exp(-1)*cos(z + 1)*exp(-nu*t) + exp(-nu*t)*(exp"
                "(-1)*cos(z - 1) - sin(2)*exp(z)))/2 - (x + 1)*(exp(y) - cos(2)*exp(y) - exp(-1)*sin(y - 1) + exp(-1)*s"
                "in(y + 1) - exp(-nu*t)*(exp(y) + exp(-1)*sin(y + 1)) + exp(-nu*t)*(cos(2)*exp(y) + exp(-1)*sin(y - 1))"
                ")/2 + (x + 1)*(-exp(z)*sin(y - 1) + exp(z)*sin(y + 1) - exp(y)*cos(z - 1) + exp(y)*cos(z + 1) + exp(-n"
                "u*t)*(exp(z)*sin(y - 1) + exp(y)*cos(z - 1)) - exp(-nu*t)*(exp(z)*sin(y + 1) + exp(y)*cos(z + 1)))/2 -"
                " (y + 1)*(exp(1)*cos(x - 1) - exp(-1)*sin(x - 1) + exp(-1)*sin(x + 1) - exp(-1)*cos(x - 1) + exp(1)*co"
                "s(2)*exp(-nu*t) - (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(exp(1)*cos(x - 1) + exp(-"
                "1)*sin(x + 1)) + exp(-nu*t)*(exp(-1)*sin(x - 1) + exp(-1)*cos(x - 1)) - (x + 1)*(exp(1)*cos(2)*exp(-nu"
                "*t) - (exp(1) + exp(-1)*sin(2))*exp(-nu*t) + exp(1) - exp(1)*cos(2) + exp(-1)*sin(2))/2 + (x + 1)*(-ex"
                "p(-1)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - cos(2)*exp(-1) + exp(-1)*s"
                "in(2))/2 - exp(1)*cos(2) + cos(2)*exp(-1) - exp(-1)*sin(2))/2 + (y + 1)*(-sin(2)*exp(z) - exp(1)*cos(z"
                " - 1) + exp(1)*cos(x + z) - exp(z)*sin(x - 1) + exp(z)*sin(x + 1) + exp(-1)*cos(z - 1) - exp(-1)*cos(x"
                " + z) + exp(1)*cos(z - 1)*exp(-nu*t) - exp(-nu*t)*(exp(1)*cos(x + z) + exp(z)*sin(x + 1)) - exp(-nu*t)"
                "*(exp(-1)*cos(z - 1) - sin(2)*exp(z)) + exp(-nu*t)*(exp(z)*sin(x - 1) + exp(-1)*cos(x + z)) - (x + 1)*"
                "(sin(2)*exp(z) - exp(1)*cos(z - 1) + exp(1)*cos(z + 1) + exp(1)*cos(z - 1)*exp(-nu*t) - exp(-nu*t)*(si"
                "n(2)*exp(z) + exp(1)*cos(z + 1)))/2 + (x + 1)*(sin(2)*exp(z) - exp(-1)*cos(z - 1) + exp(-1)*cos(z + 1)"
                " - exp(-1)*cos(z + 1)*exp(-nu*t) + exp(-nu*t)*(exp(-1)*cos(z - 1) - sin(2)*exp(z)))/2)/2 + (z + 1)*(-e"
                "xp(y) + cos(2)*exp(y) - exp(1)*sin(x - 1) - exp(1)*sin(y - 1) + exp(1)*sin(x + y) + exp(-1)*sin(x - 1)"
                " + exp(-1)*sin(y - 1) - exp(-1)*sin(x + y) + exp(-1)*cos(x - 1) - exp(y)*cos(x - 1) - exp(-1)*cos(x + "
                "1) + exp(y)*cos(x + 1) - (exp(-1) - exp(1)*sin(2))*exp(-nu*t) + exp(-nu*t)*(exp(y) + exp(1)*sin(y - 1)"
                ") + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(cos(2)*exp(y) + exp(-1)*sin(y - 1)) + e"
                "xp(-nu*t)*(exp(1)*sin(x - 1) + exp(-1)*cos(x + 1)) - exp(-nu*t)*(exp(1)*sin(x + y) + exp(y)*cos(x + 1)"
                ") - exp(-nu*t)*(exp(-1)*sin(x - 1) + exp(-1)*cos(x - 1)) + exp(-nu*t)*(exp(-1)*sin(x + y) + exp(y)*cos"
                "(x - 1)) + (x + 1)*(-cos(2)*exp(-1)*exp(-nu*t) + (exp(-1) - exp(1)*sin(2))*exp(-nu*t) - exp(-1) + exp("
                "1)*sin(2) + cos(2)*exp(-1))/2 - (x + 1)*(-exp(-1)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-"
                "nu*t) + exp(-1) - cos(2)*exp(-1) + exp(-1)*sin(2))/2 - (x + 1)*(-exp(y) + cos(2)*exp(y) - exp(1)*sin(y"
                " - 1) + exp(1)*sin(y + 1) + exp(-nu*t)*(exp(y) + exp(1)*sin(y - 1)) - exp(-nu*t)*(cos(2)*exp(y) + exp("
                "1)*sin(y + 1)))/2 + (x + 1)*(exp(y) - cos(2)*exp(y) - exp(-1)*sin(y - 1) + exp(-1)*sin(y + 1) - exp(-n"
                "u*t)*(exp(y) + exp(-1)*sin(y + 1)) + exp(-nu*t)*(cos(2)*exp(y) + exp(-1)*sin(y - 1)))/2 - (y + 1)*(exp"
                "(1)*cos(x + 1) - exp(1)*sin(x - 1) + exp(1)*sin(x + 1) + exp(1)*exp(-nu*t) - exp(-1)*cos(x + 1) - (exp"
                "(-1) - exp(1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(exp(1)*cos(x + 1) + exp(1)*sin(x + 1)) + exp(-nu*t)*(ex"
                "p(1)*sin(x - 1) + exp(-1)*cos(x + 1)) - (x + 1)*(exp(1)*exp(-nu*t) - (exp(1)*cos(2) + exp(1)*sin(2))*e"
                "xp(-nu*t) - exp(1) + exp(1)*cos(2) + exp(1)*sin(2))/2 + (x + 1)*(-cos(2)*exp(-1)*exp(-nu*t) + (exp(-1)"
                " - exp(1)*sin(2))*exp(-nu*t) - exp(-1) + exp(1)*sin(2) + cos(2)*exp(-1))/2 - exp(1) + exp(-1) - exp(1)"
                "*sin(2))/2 + (y + 1)*(exp(1)*cos(x - 1) - exp(-1)*sin(x - 1) + exp(-1)*sin(x + 1) - exp(-1)*cos(x - 1)"
                " + exp(1)*cos(2)*exp(-nu*t) - (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) - exp(-nu*t)*(exp(1)*cos(x "
                "- 1) + exp(-1)*sin(x + 1)) + exp(-nu*t)*(exp(-1)*sin(x - 1) + exp(-1)*cos(x - 1)) - (x + 1)*(exp(1)*co"
                "s(2)*exp(-nu*t) - (exp(1) + exp(-1)*sin(2))*exp(-nu*t) + exp(1) - exp(1)*cos(2) + exp(-1)*sin(2))/2 + "
                "(x + 1)*(-exp(-1)*exp(-nu*t) + (cos(2)*exp(-1) - exp(-1)*sin(2))*exp(-nu*t) + exp(-1) - cos(2)*exp(-1)"
                " + exp(-1)*sin(2))/2 - exp(1)*cos(2) + cos(2)*exp(-1) - exp(-1)*sin(2))/2 + exp(-1) - exp(1)*sin(2) - "
                "cos(2)*exp(-1) + exp(-1)*sin(2))/2 + cos(2)*exp(-1) - exp(-1)*sin(2)"
            ),
        },
        "hard": ["condition1", "condition4", "condition2", "condition5", "condition3", "condition6"],
        "lifted": [0, 1, 2],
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
                {"name": "condition4", "line": 13, "hard": True},
                {"name": "condition5", "line": 13, "hard": True},
                {"name": "condition6", "line": 13, "hard": True},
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


# `pdec compile` replaces this file only while it matches its checksum: 412990d6d4eb3784
