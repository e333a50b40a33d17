"""The yardstick: classical solvers on ever finer grids. The clock counts every grid.

Burgers and Allen-Cahn have second-order finite differences with LSODA. The Poisson and heat problems have Chebyshev
collocation, solved in the eigenvectors of the second derivative.
"""

from functools import reduce
from itertools import count

import numpy as np

from benchmarks.classical import Array, ChebyshevGrid, integrate
from benchmarks.peers.problems import CONDUCTIVITY, heat_start, poisson_source
from benchmarks.peers.race import Entry, Predict, Stopwatch
from benchmarks.references import DIFFUSIVITY, VISCOSITY, T, X


def on_grid(problem: str, refinement: int) -> Array:
    """u[t, x] on the reference's grid, from a grid that is `refinement` times finer."""
    x, h = np.linspace(-1, 1, refinement * (len(X) - 1) + 1, retstep=True)

    def rate(u: Array) -> Array:
        inner, curvature, rates = u[1:-1], np.diff(u, 2) / h**2, np.zeros_like(u)
        if problem == "burgers":
            rates[1:-1] = VISCOSITY * curvature - (u[2:] ** 2 - u[:-2] ** 2) / (4 * h)
        else:
            rates[1:-1] = DIFFUSIVITY * curvature + 5 * (inner - inner**3)
        return rates

    start = -np.sin(np.pi * x) if problem == "burgers" else x**2 * np.cos(np.pi * x)
    return integrate(rate, start, T, method="LSODA", lband=1, uband=1, rtol=h**2, atol=h**2 / 10)[::refinement].T


def finite_differences(problem: str, level: int) -> Predict:
    u = on_grid(problem, 2**level)
    return lambda _: u


def along_axes(matrix: Array, values: Array) -> Array:
    for _ in range(values.ndim):
        values = np.tensordot(values, matrix, (0, 1))
    return values


def on_cube(problem: str, grid: ChebyshevGrid) -> Array:
    """u at the nodes of the unit cube, whose last axis is z or t."""
    rates, modes = np.linalg.eig((grid.derivative @ grid.derivative)[1:-1, 1:-1])
    inner, to_modes = grid.nodes[1:-1], np.linalg.inv(modes)
    if problem == "poisson_3d":
        source = along_axes(to_modes, poisson_source(np, *np.ix_(inner, inner, inner)))
        return np.pad(along_axes(modes, source / sum(np.ix_(rates, rates, rates))), 1)
    start, decay = along_axes(to_modes, heat_start(np, *np.ix_(inner, inner))), sum(np.ix_(rates, rates))
    return np.dstack([np.pad(along_axes(modes, start * np.exp(CONDUCTIVITY * decay * t)), 1) for t in grid.nodes])


def chebyshev(problem: str, level: int) -> Predict:
    grid = ChebyshevGrid(0, 1, 4 * (level + 1))
    u = on_cube(problem, grid)
    return lambda points: reduce(grid.interpolate, points.T, u[..., None])


METHODS = {
    "burgers": finite_differences,
    "allen_cahn": finite_differences,
    "poisson_3d": chebyshev,
    "heat_2d": chebyshev,
}


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    for level in count():
        if stopwatch.check(METHODS[entry.problem](entry.problem, level)):
            return
