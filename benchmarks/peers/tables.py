"""The table of times to accuracy."""

from collections.abc import Iterator

from benchmarks.budget import Budget
from benchmarks.figures import Figure, at_least, ratio
from benchmarks.peers.problems import CONTESTS
from benchmarks.peers.race import Entry, Finish, heats, time_to
from benchmarks.peers.with_classical import METHODS
from benchmarks.references import SOLVERS
from benchmarks.reporting import Row

LEVELS = (1e-2, 1e-3, 1e-4)
NAMES = {"pdec": "pdec", "deepxde": "DeepXDE", "scimba": "ScimBa", "classical": "classical"}
PEERS = ("deepxde", "scimba")
PAPERS_PROBLEMS = tuple(SOLVERS)

Runs = dict[str, list[Finish]]  # by solver


def cap(peer: str, problem: str, ours: list[Finish], budget: Budget) -> float:
    """The seconds after which a peer is stopped."""
    if peer == "deepxde" and problem in PAPERS_PROBLEMS:
        full, behind = budget.longest, 130 * time_to(ours, 1e-2).value
    else:
        full, behind = budget.long, max(20 * time_to(ours, 1e-4).value, 30)
    return min(full, behind) if budget.stops_laggards else full


def contest(problem: str, budget: Budget) -> Runs:
    ours = heats(Entry("pdec", problem, LEVELS, budget.long), budget)
    caps = {peer: cap(peer, problem, ours, budget) for peer in PEERS}
    if problem in METHODS:
        caps["classical"] = budget.long
    return {"pdec": ours} | {name: heats(Entry(name, problem, LEVELS, most), budget) for name, most in caps.items()}


def comparison(problem: str, level: float, runs: Runs) -> Row:
    times: dict[str, Figure] = {solver: time_to(finishes, level) for solver, finishes in runs.items()}
    rival, target = min(PEERS, key=times.__getitem__), 2
    if problem in PAPERS_PROBLEMS:
        rival, target = {1e-2: ("deepxde", 100), 1e-4: (rival, 4)}.get(level, (rival, 0))
    lead = ratio(times[rival], times["pdec"])
    row = {"problem": problem, "error": level} | {name: times.get(solver) for solver, name in NAMES.items()}
    return row | {"against": NAMES[rival], "times sooner": lead} | (at_least(lead, target) if target else {})


def time_to_accuracy(budget: Budget) -> Iterator[Row]:
    """Seconds to a relative L2 error.

    Each time is the median of three seeds if the first seed got there within 120 s, and else that seed's alone.
    Without --full, the paper's recipe in DeepXDE is stopped at 130 times pdec's time to 1e-2, and any other peer at
    20 times pdec's time to 1e-4, but not before 30 s. The classical solvers are finite differences for Burgers and
    Allen-Cahn, and Chebyshev collocation for the Poisson and heat problems.
    """
    for problem in CONTESTS:
        runs = contest(problem, budget)
        yield from (comparison(problem, level, runs) for level in LEVELS)
