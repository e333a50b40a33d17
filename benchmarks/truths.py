"""Classical solutions of the suite's problems that have no `exact` lines.

Each is named after its spec, takes the coordinates as flat arrays, and returns the fields there.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import j0, j1, jn_zeros, ndtr

from benchmarks.classical import Array, ChebyshevGrid, integrate

Fields = dict[str, Array]
TRUTHS: dict[str, Callable[..., Fields]] = {}


def truth(solve: Callable[..., Fields]) -> Callable[..., Fields]:
    TRUTHS[solve.__name__] = solve
    return solve


@truth
def enzyme(t: Array) -> Fields:
    def rate(state: Array) -> list[float]:
        substrate, bound = state
        binding = 1e6 * (1e-6 - bound) * substrate - 50 * bound
        return [-binding, binding - 10 * bound]

    substrate, bound = integrate(rate, [1e-4, 0], t, method="Radau", rtol=1e-11, atol=1e-18)
    return {"S": substrate, "C": bound}


@truth
def lorenz(t: Array) -> Fields:
    def rate(state: Array) -> list[float]:
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    return dict(zip("xyz", integrate(rate, [-8, 7, 27], t), strict=True))


@truth
def pendulum(t: Array) -> Fields:
    return {"theta": integrate(lambda state: [state[1], -0.05 * state[1] - 9.81 * np.sin(state[0])], [2, 0], t)[0]}


@truth
def epidemic(t: Array) -> Fields:
    def rate(state: Array) -> list[float]:
        infections = 0.3 * state[0] * state[1] / 50000
        return [-infections, infections - 0.1 * state[1]]

    return dict(zip("SI", integrate(rate, [49900, 100], t), strict=True))


@truth
def flame_front(x: Array, t: Array, resolution: int = 32) -> Fields:
    """Fourier collocation."""
    angles = np.linspace(0, 2 * np.pi, 2 * resolution, endpoint=False)
    k = 2 * np.pi / 22 * np.arange(resolution + 1)

    def rate(u: Array) -> Array:
        return np.fft.irfft((k**2 - k**4) * np.fft.rfft(u) - 0.5j * k * np.fft.rfft(u**2))

    states = integrate(rate, np.cos(angles) * (1 + np.sin(angles)), t, method="Radau", rtol=1e-9, atol=1e-10)
    modes = np.fft.rfft(states, axis=0) / resolution
    modes[[0, -1]] /= 2
    return {"u": (modes * np.exp(1j * np.outer(k, x))).real.sum(axis=0)}


@truth
def brusselator(x: Array, t: Array, resolution: int = 48) -> Fields:
    """Chebyshev collocation."""
    grid = ChebyshevGrid(0, 1, resolution)
    diffusion = 0.02 * grid.derivative @ grid.derivative

    def rate(state: Array) -> Array:
        u, v = state.reshape(2, -1)
        rates = np.array([diffusion @ u + 1 + u**2 * v - 4 * u, diffusion @ v + 3 * u - u**2 * v])
        rates[:, [0, -1]] = 0
        return rates.ravel()

    start = np.concatenate([1 + np.sin(2 * np.pi * grid.nodes), np.full(resolution + 1, 3.0)])
    u, v = np.split(integrate(rate, start, t, method="Radau", rtol=1e-9, atol=1e-10), 2)
    return {"u": grid.interpolate(u, x), "v": grid.interpolate(v, x)}


@truth
def cooling_fin(x: Array, y: Array, resolution: int = 200) -> Fields:
    """Separation of variables, in the cosines that meet the cooled side."""
    length, half, cooling, slope = 0.02, 0.004, 800 / 15, 5e4 / 15

    def mismatch(z: float) -> float:
        return z * np.sin(z) - cooling * half * np.cos(z)

    roots = np.array([[brentq(mismatch, n * np.pi, (n + 0.5) * np.pi, xtol=1e-14)] for n in range(resolution)])
    k, share = roots / half, 2 * np.sin(roots) / (roots + np.sin(roots) * np.cos(roots))
    echo = (k - cooling) / (k + cooling)
    along = (np.exp(-k * x) + echo * np.exp(k * (x - 2 * length))) / (1 - echo * np.exp(-2 * k * length))
    return {"T": 293 + (slope * share / k * along * np.cos(k * y)).sum(axis=0)}


@truth
def call_option(S: Array, t: Array) -> Fields:
    """The Black-Scholes formula, which is singular at expiry and so no `exact` line."""
    spread, strike = 0.2 * np.sqrt(1 - t), 100 * np.exp(-0.05 * (1 - t))
    moneyness = np.log(S / strike) / spread
    return {"V": S * ndtr(moneyness + spread / 2) - strike * ndtr(moneyness - spread / 2)}


@truth
def pipe_startup(r: Array, t: Array, resolution: int = 200) -> Fields:
    """Poiseuille's profile less a decaying Bessel series."""
    radius, roots = 0.005, jn_zeros(0, resolution)[:, None]
    modes = 8 * j0(roots * r / radius) / (roots**3 * j1(roots)) * np.exp(-1e-6 * t * (roots / radius) ** 2)
    return {"w": 10 * radius**2 / 4e-3 * (1 - (r / radius) ** 2 - modes.sum(axis=0))}


@truth
def disc_capacitor(x: Array, resolution: int = 100) -> Fields:
    """Nystrom's method on Gauss nodes."""
    nodes, weights = np.polynomial.legendre.leggauss(resolution)

    def kernel(at: Array) -> Array:
        return 0.3 / np.pi * weights / (0.3**2 + (at[:, None] - nodes) ** 2)

    return {"f": 1 + kernel(x) @ np.linalg.solve(np.eye(resolution) - kernel(nodes), np.ones(resolution))}


@truth
def twisted_bar(x: Array, y: Array, resolution: int = 300) -> Fields:
    """The method of fundamental solutions, with its sources on a larger oval."""

    def oval(size: float, count: int) -> Array:
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        return np.exp(1j * angles) * np.sqrt(np.cos(2 * angles) + np.sqrt(size**4 - np.sin(2 * angles) ** 2))

    sources, edge, z = oval(1.2, resolution), oval(1.1, 3 * resolution), x + 1j * y
    strengths = np.linalg.lstsq(np.log(abs(edge[:, None] - sources)), abs(edge) ** 2 / 2)[0]
    return {"phi": np.log(abs(z[:, None] - sources)) @ strengths - abs(z) ** 2 / 2}


@truth
def reaction_rate(x: Array, resolution: int = 96) -> Fields:
    """The paper's example in the gallery, by Chebyshev collocation."""

    def rate(at: Array) -> Array:
        return 0.1 + np.exp(-((at - 0.5) ** 2) / (2 * 0.15**2))

    grid = ChebyshevGrid(0, 1, resolution)
    operator = 0.01 * grid.derivative @ grid.derivative - np.diag(rate(grid.nodes))
    inner = np.linalg.solve(operator[1:-1, 1:-1], np.sin(2 * np.pi * grid.nodes[1:-1]))
    return {"u": grid.interpolate(np.pad(inner, 1), x), "k": rate(x)}
