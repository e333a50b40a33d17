"""How far the error falls on the paper's forward problems, given only a tolerance and a budget."""

from dataclasses import asdict

from benchmarks.jobs import command_line, run_all
from benchmarks.problems import SPECS
from benchmarks.reporting import print_table, save
from benchmarks.trials import Trial, judge

# The lowest relative L2 error that Yu, Lu, Meng and Karniadakis report for each, roughly.
BEST_PUBLISHED = {"poisson_1d": 4.8e-4, "diffusion_reaction": 1e-4, "burgers": 3e-3, "allen_cahn": 1e-3}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=BEST_PUBLISHED, default=list(BEST_PUBLISHED))
    parser.add_argument("--tolerance", type=float, default=1e-6)
    parser.add_argument("--seconds", type=float, default=120, help="budget of a run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    settings = {"tolerance": options.tolerance, "max_seconds": options.seconds}
    trials = [Trial(SPECS / f"{name}.pde", settings | {"seed": s}) for name in options.only for s in options.seeds]
    verdicts = run_all(judge, trials, options.jobs)
    save(f"depth-{options.tolerance:g}-{options.seconds:g}s", [asdict(run) for run in verdicts])
    rows = [run.row() | {"best published / error": BEST_PUBLISHED[run.problem] / run.error} for run in verdicts]
    print_table(f"Tolerance {options.tolerance:g}, at most {options.seconds:g} s", rows)


if __name__ == "__main__":
    main()
