"""What all entrants share: the clock, the scoring and the paper's hard constraints."""

import importlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.classical import Array
from benchmarks.references import reference
from benchmarks.reporting import relative_error

LEVELS = (1e-2, 1e-4)


@dataclass(frozen=True)
class Entry:
    """One run, which ends at the error `goal` or after `cap` seconds. `solver` names a module with_NAME.py."""

    solver: str
    problem: str
    goal: float
    cap: float
    seed: int = 0


@dataclass(frozen=True)
class Finish:
    entry: Entry
    seconds: float
    best_error: float
    reached: dict[float, float]

    def time_to(self, level: float) -> float:
        return self.reached.get(level, math.inf)


class Stopwatch:
    """Runs from its creation, and stands still while a solution is scored."""

    def __init__(self, entry: Entry) -> None:
        self._truth = reference(entry.problem)
        self.finish = Finish(entry, 0.0, math.inf, {})
        self._resumed = time.perf_counter()

    def check(self, predict: Callable[[Array, Array], ArrayLike]) -> bool:
        """Score `predict(x, t)`, and say whether the run is over."""
        last, truth = self.finish, self._truth
        seconds = last.seconds + time.perf_counter() - self._resumed
        error = min(last.best_error, relative_error(np.ravel(predict(truth.x, truth.t)), truth.u))
        reached = {level: min(seconds, last.time_to(level)) for level in LEVELS if error < level}
        self.finish = Finish(last.entry, seconds, error, reached)
        self._resumed = time.perf_counter()
        return error < last.entry.goal or seconds > last.entry.cap


def race(entry: Entry) -> Finish:
    entrant = importlib.import_module(f"benchmarks.peers.with_{entry.solver}")
    stopwatch = Stopwatch(entry)
    entrant.solve(entry, stopwatch)
    return stopwatch.finish


def constrained(problem: str, arrays: ModuleType, net: Any, x: Any, t: Any) -> Any:
    """The paper's ansatz, in the array library given."""
    if problem == "burgers":
        return (1 - x**2) * (1 - arrays.exp(-t)) * net - arrays.sin(math.pi * x)
    return t * (1 - x**2) * net + x**2 * arrays.cos(math.pi * x)
