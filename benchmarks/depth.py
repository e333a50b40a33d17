"""How far the error falls on the paper's forward problems, given only a tolerance and a budget."""

from collections.abc import Iterator

from benchmarks.budget import Budget
from benchmarks.figures import at_most
from benchmarks.peers.race import Entry, heats, time_to
from benchmarks.reporting import Row

# The errors to reach, each with the seconds that it may take, if there is a target.
TARGETS: dict[str, dict[float, float | None]] = {
    "poisson_1d": {1e-6: None},
    "diffusion_reaction": {1e-6: None},
    "burgers": {1e-5: None, 1e-6: None, 1e-7: 90, 1e-8: 600},
    "allen_cahn": {1e-5: None, 1e-6: 90, 1e-7: 600},
}
# The lowest relative L2 error that Yu, Lu, Meng and Karniadakis report for each, roughly.
BEST_PUBLISHED = {"poisson_1d": 4.8e-4, "diffusion_reaction": 1e-4, "burgers": 3e-3, "allen_cahn": 1e-3}


def deep_errors(budget: Budget) -> Iterator[Row]:
    """Seconds to tighter errors.

    One run passes all of a problem's errors, with `tolerance` set to the last. Two more seeds go as far as the first
    got within 120 s, and give a median.
    """
    for problem, targets in TARGETS.items():
        settings = {"tolerance": min(targets), "max_seconds": budget.longest}
        runs = heats(Entry("pdec", problem, tuple(targets), budget.longest, settings), budget)
        for level, target in targets.items():
            seconds = time_to(runs, level)
            row = {"problem": problem, "error": level, "seconds": seconds, "first seed's best": runs[0].best_error}
            yield row | {"best published": BEST_PUBLISHED[problem]} | (at_most(seconds, target) if target else {})
