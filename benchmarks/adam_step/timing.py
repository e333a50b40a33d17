"""What all entrants share: the sizes and the clock."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.references import DIFFUSIVITY, VISCOSITY

PAPER_STEPS = 20_000
RATE, WEIGHT = 1e-3, 1e-4
LAP = 100  # steps between two readings of the clock
_CHANNELS = 8  # u and the seven derivatives that a gPINN needs of it

Tick = Callable[[], None]


@dataclass(frozen=True)
class Size:
    problem: str
    points: int
    depth: int
    width: int

    def __str__(self) -> str:
        return f"{self.problem}, {self.points:,} points, {self.depth}x{self.width}"

    @property
    def layers(self) -> list[int]:
        return [2, *[self.width] * self.depth, 1]

    @property
    def flops(self) -> int:
        """In the matrix products of a Taylor-mode gPINN step: one forward and two backward for each layer."""
        return 6 * _CHANNELS * self.points * sum(before * after for before, after in pairwise(self.layers))


SIZES = {
    "small": Size("burgers", 50, 3, 20),
    "medium": Size("burgers", 1500, 3, 32),
    "large": Size("allen_cahn", 2000, 4, 64),
}


@dataclass(frozen=True)
class Timing:
    """Seconds for the median step, and for all the steps with whatever comes before the first."""

    step: float
    whole: float


def residual(problem: str, u: Any, u_x: Any, u_t: Any, u_xx: Any) -> Any:
    return u_t + u * u_x - VISCOSITY * u_xx if problem == "burgers" else u_t - DIFFUSIVITY * u_xx - 5 * (u - u**3)


def timed(solver: str, size: Size, enhanced: bool, steps: int) -> Timing:
    """An entrant, with_SOLVER.py, ticks after its first step and after each lap. Its imports are not timed."""
    entrant = importlib.import_module(f"benchmarks.adam_step.with_{solver}")
    ticks = [time.perf_counter()]
    entrant.train(size, enhanced, steps + 1, lambda: ticks.append(time.perf_counter()))
    return Timing(float(np.median(np.diff(ticks[1:]))) / LAP, ticks[-1] - ticks[0])
