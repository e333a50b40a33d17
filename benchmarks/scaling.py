"""Time and memory with many points, and with many weights."""

import math
from collections.abc import Iterator

from benchmarks.budget import Budget
from benchmarks.figures import Figure, at_most
from benchmarks.jobs import apart
from benchmarks.pace import Pace, pace
from benchmarks.reporting import Row

MOST_GROWTH, MOST_GIGABYTES = 11, 4
# Each optimizer's settings, and the steps that are timed. Adam reports at the end of a round.
OPTIMIZERS = {"default": ({}, 10), "Adam": ({"optimizer": "adam", "refine": "none", "refine_steps": 20}, 39)}


def memory(run: Pace) -> Row:
    verdict = at_most(Figure(run.gigabytes), MOST_GIGABYTES)
    return {"peak memory (GB)": run.gigabytes} | {f"memory {name}": value for name, value in verdict.items()}


def more_points(budget: Budget) -> Iterator[Row]:
    """Ten times the points, on Burgers.

    A step's time is the mean of one run, without start-up. It includes two rounds of refinement for the default
    optimizer, which may take each step on a batch of the points, and a report every 20 steps for Adam.
    """
    for name, (settings, steps) in OPTIMIZERS.items():
        before = None
        for points in budget.points:
            run = apart(pace, settings | {"points": points}, steps)
            row = {"optimizer": name, "points": f"{points:,}", "step (s)": run.step_seconds} | memory(run)
            if before:
                growth = Figure(run.step_seconds / before.step_seconds)
                row |= {"times the step before": growth} | at_most(growth, MOST_GROWTH)
            yield row
            before = run


def large_network(budget: Budget) -> Iterator[Row]:
    """A 4x80 network with the default optimizer, on Burgers.

    Its budget is 60 s. The seconds also count the last step and the final estimate of the error.
    """
    points = budget.points[-1]
    run = apart(pace, {"width": 80, "depth": 4, "points": points, "max_seconds": budget.large_seconds}, math.inf)
    row = {"points": f"{points:,}"} | {name: run.summary[name] for name in ("weights", "steps", "seconds")}
    yield row | {"step (s)": run.step_seconds, "error": run.error} | memory(run)
