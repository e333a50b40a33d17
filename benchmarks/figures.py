"""Measurements that may be only lower bounds, and how they compare with each other and with a target."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.reporting import Row, cell


@dataclass(frozen=True, order=True)
class Figure:
    value: float
    is_bound: bool = False  # the true value is larger

    def __str__(self) -> str:
        return "> " * self.is_bound + cell(float(self.value))


def median(figures: Sequence[Figure]) -> Figure:
    """It is a bound if raising the bounds among the figures would raise it."""
    least = statistics.median(figure.value for figure in figures)
    return Figure(least, least < statistics.median(math.inf if f.is_bound else f.value for f in figures))


def ratio(figure: Figure, base: Figure) -> Figure | None:
    return None if base.is_bound else Figure(figure.value / base.value, figure.is_bound)


def at_least(figure: Figure | None, target: float) -> Row:
    """The columns that judge a figure. A bound that is too low decides nothing."""
    met = figure is not None and figure.value >= target
    return {"target": f"at least {target:g}", "met": None if figure and figure.is_bound and not met else met}


def at_most(figure: Figure | None, target: float) -> Row:
    return {"target": f"at most {target:g}", "met": bool(figure and not figure.is_bound and figure.value <= target)}
