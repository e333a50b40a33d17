"""What the gradient terms cost the default optimizer."""

from collections.abc import Iterator
from statistics import geometric_mean

from benchmarks.budget import Budget
from benchmarks.figures import Figure, at_most, ratio
from benchmarks.peers.problems import CONTESTS
from benchmarks.peers.race import Entry, heats, time_to
from benchmarks.reporting import Row

LEVEL, TARGET = 1e-4, 1.2


def mean_cost(costs: list[Figure | None]) -> Figure | None:
    known = [cost for cost in costs if cost]
    if len(known) < len(costs):
        return None
    return Figure(geometric_mean(cost.value for cost in known), any(cost.is_bound for cost in known))


def gradient_cost(budget: Budget) -> Iterator[Row]:
    """Seconds to 1e-4, with and without gradient terms."""
    costs = []
    for problem in CONTESTS:
        entries = (Entry("pdec", problem, (LEVEL,), budget.long, given) for given in ({}, {"gradient_weight": 0}))
        usual, plain = (time_to(heats(entry, budget), LEVEL) for entry in entries)
        costs.append(cost := ratio(usual, plain))
        yield {"problem": problem, "defaults": usual, "gradient_weight=0": plain, "ratio": cost} | at_most(cost, TARGET)
    yield {"problem": "geometric mean", "ratio": mean_cost(costs)} | at_most(mean_cost(costs), TARGET)
