"""The yardstick: second-order finite differences and LSODA, on grids that double. The clock counts every grid."""

import numpy as np

from benchmarks.classical import Array, integrate
from benchmarks.peers.race import Entry, Stopwatch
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


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    def predict(x: Array, t: Array) -> Array:
        return u

    for doublings in range(10):
        u = on_grid(entry.problem, 2**doublings)
        if stopwatch.check(predict):
            return
