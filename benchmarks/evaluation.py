"""Time and peak memory of evaluating a solution at many points, through the Python API and through `pdec eval`."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.jobs import PDEC, peak_gigabytes
from benchmarks.reporting import Row, print_table, save
from pdec.tables import write_table
from pdec.tables.table import MAX_BYTES

SPEC = Path(__file__).parents[1] / "specs" / "allen_cahn.pde"
ROW_BYTES = 40  # of two coordinates as text

API = """
import sys, time, numpy as np, pdec
solution = pdec.load(sys.argv[1])
x, t = np.random.default_rng(0).random((2, int(sys.argv[2])))
began = time.perf_counter()
solution(x=x, t=t)
print(time.perf_counter() - began)
"""


def measure(command: list[object]) -> Row:
    """Run a process. If it prints a time, that is the time of its call alone."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return {
        "call (s)": float(printed) if printed else None,
        "whole process (s)": time.perf_counter() - began,
        "peak memory (GB)": peak_gigabytes(usage),
    }


def routes(run: Path, count: int) -> list[Row]:
    points, values = run.with_name("points.csv"), run.with_name("values.csv")
    commands = {
        "Python API": [sys.executable, "-c", API, run, count],
        "pdec eval --grid": [*PDEC, "eval", run, "--grid", math.ceil(math.sqrt(count)), "-o", values],
    }
    if count * ROW_BYTES <= MAX_BYTES:
        write_table(dict(zip("xt", np.random.default_rng(0).random((2, count)), strict=True)), points)
        commands["pdec eval --at"] = [*PDEC, "eval", run, "--at", points, "-o", values]
    return [{"route": route, "points": f"{count:,}"} | measure(command) for route, command in commands.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[10**6, 10**7])
    parser.add_argument("--seconds", type=float, default=120, help="budget for training the solution")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        subprocess.run([*PDEC, "train", str(SPEC), "--out", str(run), "--max-seconds", str(options.seconds)])
        rows = [row for count in options.points for row in routes(run, count)]
    save("evaluation", rows)
    print_table("Evaluating the Allen-Cahn solution", rows)


if __name__ == "__main__":
    main()
