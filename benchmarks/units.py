"""Solve three problems again in units a million times larger and smaller. The error should not notice."""

from dataclasses import asdict

from benchmarks.jobs import command_line, run_all
from benchmarks.problems import PROBLEMS
from benchmarks.reporting import Row, print_table, save
from benchmarks.trials import Trial, Verdict, judge

FACTORS = (1e-6, 1e6)
UNITS = {
    "boundary_layer": ("unit_length", "unit_value"),
    "nerve_front": ("unit_length", "unit_time", "unit_value"),
    "sound_pulse": ("unit_length", "unit_time", "unit_value"),
}


def rescalings(problem: str) -> list[dict[str, float]]:
    """Overrides of the spec's constants, the first of which changes nothing."""
    return [{}, *({unit: factor} for unit in UNITS[problem] for factor in FACTORS)]


def compare(trial: Trial, verdict: Verdict, original: Verdict) -> Row:
    return {
        "problem": verdict.problem,
        "units": ", ".join(f"{unit} = {factor:.0e}" for unit, factor in trial.constants.items()) or "as written",
        "error": verdict.error,
        "changed by a factor": max(verdict.error / original.error, original.error / verdict.error),
        "seconds": verdict.seconds,
        "converged": verdict.converged,
    }


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=UNITS, default=list(UNITS))
    parser.add_argument("--seconds", type=float, default=120, help="budget of a run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    settings = {"max_seconds": options.seconds, "seed": options.seed}
    trials = [Trial(PROBLEMS[name], settings, constants) for name in options.only for constants in rescalings(name)]
    runs = list(zip(trials, run_all(judge, trials, options.jobs), strict=True))
    save("units", [{"constants": trial.constants} | asdict(verdict) for trial, verdict in runs])
    originals = {verdict.problem: verdict for trial, verdict in runs if not trial.constants}
    print_table("Other units", [compare(trial, verdict, originals[verdict.problem]) for trial, verdict in runs])


if __name__ == "__main__":
    main()
