"""Shocks, as the limit of vanishing viscosity.

A conservation law q(u)_t + f(u)_x = 0 whose solution steepens is given the term e A u_xx, where A is the mean of dq/du.
That term is a derivative too, so the shock moves at the speed that the equation as written conserves, and only shocks
that gain entropy survive. The viscosity e is the fastest wave's speed times the width that a shock is to have.
"""

from dataclasses import replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.system import System
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.tuning import FAR, NEGLIGIBLE

FIRST_WIDTH = 1e-3  # of the box: a patch narrower than this holds a shock, which is then given about this width


def may_shock(form: Form) -> bool:
    """Whether it is one nonlinear system of real fields, of the first order in space and time."""
    equations, space = form.of_kind("equation"), form.frame.space
    plain = len(equations) == len(form.groups) == 1 and [site.own for site in equations[0].sites] == [True]
    first_order = form.orders.max() == form.orders[:, space].max(initial=0) == 1
    return plain and first_order and not form.linear and not any(equations[0].complex)


def add_viscous_reads(form: Form) -> None:
    """Let the equations read the second derivatives. The gradient terms lack the viscosity, and are left out."""
    seconds = [tuple(2 * (k == axis) for k in range(form.dimension)) for axis in form.frame.space]
    needs = tuple((field, orders) for field in range(len(form.manifest.fields)) for orders in seconds)
    (equation,) = form.of_kind("equation")
    viscous = replace(equation, sites=(replace(equation.sites[0], needs=equation.sites[0].needs + needs),))
    form.blocks = [viscous if own is equation else own for own in form.blocks if own.block.kind != "gradient"]
    form.orders[:, form.frame.space] = 2


def viscosity_matrix(solved: Solved) -> Array:
    """(terms, fields, D): the factor of each second derivative, for a shock as wide as the box."""
    system = solved.linearization.system
    form, frame, varying = system.form, system.form.frame, system.space.varying(solved.weights)
    # Within a shock the fields pass through states that few points hold, and those may be the fastest.
    slopes = np.array([_slopes(system, solved.weights - share * varying) for share in np.linspace(0, 1, int(FAR))])
    storage = slopes[:, :, form.clock]
    speeds = abs(np.linalg.eigvals(np.linalg.pinv(storage)[:, :, None] @ slopes[:, :, frame.space])).max(axis=(2, 3))
    fastest = np.quantile(speeds, 1 - NEGLIGIBLE, axis=1).max()  # but for overshoots
    extents = np.isin(np.arange(form.dimension), frame.space) * (frame.high - frame.low)
    backward = form.manifest.start != frame.low[form.clock]
    return np.asarray((1 - 2 * backward) * storage[0].mean(axis=0)[..., None] * fastest * extents)


def _slopes(system: System, weights: Array) -> Array:
    """(points, D, terms, fields): the factors of the first derivatives, at the slab's end."""
    found = []
    for rows in (rows for rows in system.generated if rows.kind == "equation"):
        own = rows.evaluate(weights, system.scales)
        slopes = np.zeros((rows.roots[:, -1].size, system.form.dimension, len(rows.terms), len(system.scales)))
        for term, read, slope in zip(own.terms, own.reads, own.slopes, strict=True):
            if rows.orders[read].sum() == 1:
                slopes[:, rows.orders[read].argmax(), term, rows.owners[read]] = slope[:, -1].ravel()
        found.append(slopes)
    return np.nan_to_num(np.concatenate(found), posinf=0, neginf=0)
