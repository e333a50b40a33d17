"""Reference solutions of Burgers and Allen-Cahn, good to 1e-10.

Run as a command, it shows how far each moves when its resolution is raised by half.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from benchmarks.classical import Array, ChebyshevGrid, integrate
from benchmarks.reporting import RESULTS, print_table, relative_error, save, write_atomically

VISCOSITY = 0.01 / np.pi
DIFFUSIVITY = 0.001
RESOLUTION = 384
X, T = np.linspace(-1, 1, 257), np.linspace(0, 1, 101)


def burgers(x: Array, t: Array, resolution: int = RESOLUTION) -> Array:
    """u[t, x] by the Cole-Hopf transform: a weighted mean of the starting profile, by the trapezoidal rule."""
    # Beyond 13 widths of the heat kernel, the weight is below rounding wherever its peak lies.
    widths = np.linspace(-13, 13, resolution)

    def profile(time: float) -> Array:
        origins = x[:, None] - np.sqrt(4 * VISCOSITY * time) * widths
        weights = np.exp(-np.cos(np.pi * origins) / (2 * np.pi * VISCOSITY) - widths**2)
        return np.average(-np.sin(np.pi * origins), weights=weights, axis=1)

    return np.array([profile(time) for time in t])


def allen_cahn(x: Array, t: Array, resolution: int = RESOLUTION) -> Array:
    """u[t, x] by Chebyshev collocation and Radau's method. u is even, so it is solved in s = x^2."""
    grid = ChebyshevGrid(0, 1, resolution)
    s, slope = grid.nodes, grid.derivative
    diffusion = DIFFUSIVITY * (2 * slope + 4 * s[:, None] * slope @ slope)
    diffusion[-1] = 0  # The end stays at -1, where the reaction vanishes too.
    states = integrate(
        lambda u: diffusion @ (u + 1) + 5 * (u - u**3),
        s * np.cos(np.pi * np.sqrt(s)),
        t,
        method="Radau",
        jac=lambda _, u: diffusion + np.diag(5 - 15 * u**2),
        rtol=1e-10,
        atol=1e-11,
    )
    return grid.interpolate(states[:, :, None], x**2)


SOLVERS: dict[str, Callable[..., Array]] = {"burgers": burgers, "allen_cahn": allen_cahn}


@dataclass(frozen=True)
class Reference:
    """A solution on the grid of X and T, as flat arrays with x varying fastest."""

    x: Array
    t: Array
    u: Array


@cache
def reference(name: str) -> Reference:
    """The named reference, computed once and then read from results/."""
    path = RESULTS / "references" / f"{name}-{RESOLUTION}-{len(T)}x{len(X)}.f64"
    if not path.exists():
        write_atomically(path, SOLVERS[name](X, T).tobytes())
    x, t = np.meshgrid(X, T)
    return Reference(x.ravel(), t.ravel(), np.fromfile(path))


def main() -> None:
    rows = [
        {"problem": name, "change": relative_error(reference(name).u, solve(X, T, 3 * RESOLUTION // 2).ravel())}
        for name, solve in SOLVERS.items()
    ]
    print_table("References against a finer resolution", rows)
    save("references", rows)


if __name__ == "__main__":
    main()
