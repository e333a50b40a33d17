"""Classical building blocks for the reference solutions. Nothing here uses pdec."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike, NDArray
from scipy.fft import dct
from scipy.integrate import solve_ivp

Array = NDArray[Any]


class ChebyshevGrid:
    """Chebyshev points from `low` to `high`, ends included, with their differentiation matrix."""

    def __init__(self, low: float, high: float, intervals: int) -> None:
        self.low, self.high = low, high
        self.nodes = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, intervals + 1)) ** 2
        weights = (-1.0) ** np.arange(intervals + 1)
        weights[[0, -1]] /= 2
        gaps = self.nodes[:, None] - self.nodes + np.eye(intervals + 1)
        matrix = weights / weights[:, None] / gaps
        self.derivative = matrix - np.diag(matrix.sum(axis=1))

    def interpolate(self, values: Array, x: Array) -> Array:
        """Evaluate at `x` the polynomials through `values`, whose first axis is the nodes and the rest broadcast."""
        coefficients = dct(values[::-1], type=1, axis=0) / (len(values) - 1)
        coefficients[[0, -1]] /= 2
        return chebyshev.chebval(2 * (x - self.low) / (self.high - self.low) - 1, coefficients, tensor=False)


def integrate(rate: Callable[[Array], ArrayLike], start: ArrayLike, times: Array, **options: Any) -> Array:
    """The states of y' = rate(y), y(0) = start, one column for each of `times`. Options go to `solve_ivp`."""
    options = {"method": "DOP853", "rtol": 1e-12, "atol": 1e-13} | options
    solved = solve_ivp(lambda _, state: rate(state), (0, times.max()), start, dense_output=True, **options)
    if not solved.success:
        raise RuntimeError(f"the classical solver failed: {solved.message}")
    return solved.sol(times)
