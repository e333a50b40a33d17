"""How near a step comes to the speed of a large matrix product."""

import statistics
import timeit
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from operator import matmul

import numpy as np
import torch

from benchmarks.adam_step.tables import step_seconds
from benchmarks.adam_step.timing import SIZES
from benchmarks.budget import Budget
from benchmarks.jobs import apart
from benchmarks.pace import Report, pace
from benchmarks.reporting import Row

SIDE, STEPS = 2048, 30
GRADIENT_SHARE = 0.25
ROWS_A_POINT = 1 + 2 * GRADIENT_SHARE  # Burgers' conditions are built in, and have no rows
NETWORKS = ({}, {"width": 34, "depth": 3, "points": 3000})


def product_flops(library: str, dtype: str) -> float:
    matrices = np.random.default_rng(0).random((2, SIDE, SIDE), dtype)
    product = partial(matmul, *(torch.from_numpy(matrices) if library == "PyTorch" else matrices))
    return 2 * SIDE**3 / min(timeit.repeat(product, number=1, repeat=10))


def gauss_newton_flops(report: Report) -> float:
    smaller, larger = sorted((ROWS_A_POINT * report.points, report.weights))
    return larger * smaller**2 + smaller**3 / 3


def share(work: str, dtype: str, seconds: float | None, flops: float, peak: float) -> Row:
    row = {"work": work, "type": dtype, "step (ms)": seconds and 1e3 * seconds}
    return row | {"GFLOP/s": flops / 1e9, "share of peak": f"{flops / peak:.0%}"}


def share_of_peak(budget: Budget) -> Iterator[Row]:
    """The share of the matrix-product peak that a step reaches.

    The peak is the faster of NumPy and PyTorch on two matrices of side 2,048. A Gauss-Newton step, the median of 30 on
    Burgers, counts rows x weights^2 + weights^3/3, with the two swapped where rows are fewer. A point gives 1.5 rows:
    its residual, and two gradient terms on a quarter of the points. The Jacobian and the trial steps count as time but
    not as work. An Adam step counts its layers' products, one forward and two backward, for eight derivatives.
    """
    peaks = {}
    for dtype in ("float64", "float32"):
        peaks[dtype], library = max((apart(product_flops, name, dtype), name) for name in ("NumPy", "PyTorch"))
        yield share(f"matrix product, {library}", dtype, None, peaks[dtype], peaks[dtype])
    for settings in NETWORKS:
        reports = apart(pace, settings | {"gradient_share": GRADIENT_SHARE}, STEPS).reports
        steps = [(after.seconds - before.seconds, before) for before, after in pairwise(reports)]
        flops, seconds, at = statistics.median_low((gauss_newton_flops(at) / took, took, at) for took, at in steps)
        work = f"Gauss-Newton: {at.points:,} points, {at.weights:,} weights"
        yield share(work, "float64", seconds, flops, peaks["float64"])
    for size in SIZES.values():
        seconds = step_seconds("pdec", size, True, budget.timed_steps)
        yield share(f"Adam: {size}", "float32", seconds, size.flops / seconds, peaks["float32"])
