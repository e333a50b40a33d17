"""Seconds to a relative L2 error of 1e-2 and 1e-4, one run after another, each in a fresh process.

The clock starts after imports, includes compiling and leaves out scoring. pdec's time is the median over its seeds.
DeepXDE is compared at 1e-2 and ScimBa at 1e-4, and each stops there. `>` marks a lower bound: the run ended first.
The peers come with `pip install '.[peers]'`.
"""

import argparse
import math
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib.util import find_spec

from benchmarks.jobs import SPAWN
from benchmarks.peers.race import LEVELS, Entry, Finish, race
from benchmarks.references import SOLVERS
from benchmarks.reporting import Row, cell, print_table, save

GOALS = {"pdec": 1e-4, "deepxde": 1e-2, "scimba": 1e-4, "finite_differences": 1e-4}
CAPS = {"pdec": 120, "deepxde": 600, "scimba": 120, "finite_differences": 120}
PACKAGES = {"deepxde": "deepxde", "scimba": "scimba_jax"}


def race_alone(entry: Entry) -> Finish:
    with ProcessPoolExecutor(1, mp_context=SPAWN) as pool:
        return pool.submit(race, entry).result()


def median_time(runs: list[Finish], level: float) -> float:
    return statistics.median(run.time_to(level) for run in runs) if runs else math.inf


def compare(runs: list[Finish], ours: list[Finish]) -> Row:
    """One solver's times on one problem, and how many times longer they are than pdec's."""
    entry = runs[0].entry
    row: Row = {"problem": entry.problem, "solver": entry.solver, "best error": min(run.best_error for run in runs)}
    for level in (level for level in LEVELS if level >= entry.goal):
        seconds, bound, our_seconds = median_time(runs, level), "", median_time(ours, level)
        if math.isinf(seconds):
            seconds, bound = min(run.seconds for run in runs if level not in run.reached), "> "
        row[f"seconds to {level:.0e}"] = bound + cell(seconds)
        row[f"times pdec's, {level:.0e}"] = bound + cell(seconds / our_seconds) if our_seconds < math.inf else None
    return row


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--solvers", nargs="+", choices=GOALS, default=list(GOALS))
    parser.add_argument("--seeds", type=int, default=3, help="runs of pdec")
    parser.add_argument("--peer-seeds", type=int, default=1, help="runs of each other solver")
    for solver, cap in CAPS.items():
        parser.add_argument(f"--{solver.replace('_', '-')}-cap", type=float, default=cap, metavar="SECONDS")
    options = parser.parse_args()
    if missing := [name for name, package in PACKAGES.items() if name in options.solvers and not find_spec(package)]:
        parser.error(f"not installed: {', '.join(missing)}; run `pip install '.[peers]'`, or choose --solvers")
    return options


def main() -> None:
    options = read_options()
    finishes: dict[tuple[str, str], list[Finish]] = {}
    for problem in options.problems:
        for solver in options.solvers:
            cap, seeds = getattr(options, f"{solver}_cap"), options.seeds if solver == "pdec" else options.peer_seeds
            entries = [Entry(solver, problem, GOALS[solver], cap, seed) for seed in range(seeds)]
            finishes[problem, solver] = [race_alone(entry) for entry in entries]
            save("peers", [asdict(run) for runs in finishes.values() for run in runs])
    rows = [compare(runs, finishes.get((problem, "pdec"), [])) for (problem, _), runs in finishes.items()]
    print_table("Time to accuracy", rows)


if __name__ == "__main__":
    main()
