"""The time from a command to its answer."""

import subprocess
import tempfile
import time
from collections.abc import Iterator

from benchmarks.budget import Budget
from benchmarks.figures import Figure, at_most, median
from benchmarks.jobs import PDEC
from benchmarks.problems import SPECS
from benchmarks.reporting import Row

LINEAR = SPECS / "poisson_1d.pde"


def seconds_of(*arguments: object) -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        subprocess.run([*PDEC, *map(str, arguments)], cwd=folder, capture_output=True, check=True)
        return Figure(time.perf_counter() - began)


def whole_processes(budget: Budget) -> Iterator[Row]:
    """Commands, as whole processes."""
    train = median([seconds_of("train", LINEAR, "--seed", seed) for seed in range(budget.seeds)])
    yield {"command": f"pdec train {LINEAR.name}", "seconds": train} | at_most(train, 5)
    usage = median([seconds_of("--help") for _ in range(budget.seeds)])
    yield {"command": "pdec --help", "seconds": usage} | at_most(usage, 0.3)
