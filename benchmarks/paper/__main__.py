"""Redraw the gPINN paper's comparisons with its own recipe, and set its figures beside the measured ones.

The full size takes days on two cores, and the short one half an hour on one. Finished runs are kept under
results/paper/runs/ and are not made again: delete that folder after changing pdec.
Errors are relative L2, as means over the seeds.
"""

import statistics
from dataclasses import replace

from benchmarks.jobs import command_line, run_all
from benchmarks.paper.examples import EXAMPLES, Example
from benchmarks.paper.figures import Results, by_method, figures
from benchmarks.paper.measuring import FOLDER, make, recall, result_file
from benchmarks.paper.plans import PLANS, REFINED, SWEEP
from benchmarks.reporting import Row, print_table, save


def averaged(results: Results) -> Row:
    errors = {name: statistics.fmean(m.errors[name] for _, m in results) for name in results[0][1].errors}
    return {"seeds": len(results), **errors, "seconds": statistics.fmean(m.seconds for _, m in results)}


def comparison(example: Example, results: Results) -> list[Row]:
    """A row for each method at the paper's point count, and one for each weight of the sweep."""
    rows = []
    for method, group in by_method(results).items():
        chosen = [(run, m) for run, m in group if run.count == example.points or method.endswith(REFINED)]
        points = chosen[0][0].count if method.endswith(REFINED) else chosen[0][0].settings["points"]
        rows.append(
            {"method": method, "points": points, **averaged(chosen), "published": example.published.get(method)}
        )
    for weight in example.sweep:
        chosen = [(run, m) for run, m in results if (run.method, run.settings["gradient_weight"]) == (SWEEP, weight)]
        rows.append({"method": f"gPINN, w = {weight:g}", "points": example.points, **averaged(chosen)})
    return rows


def main() -> None:
    parser = command_line(__doc__)
    sizes = parser.add_mutually_exclusive_group()
    short, quick = (
        "one or two point counts; shortened rounds for Burgers and Allen-Cahn",
        "only shows that everything runs",
    )
    sizes.add_argument("--short", dest="size", action="store_const", const="short", help=short)
    sizes.add_argument("--quick", dest="size", action="store_const", const="quick", help=quick)
    parser.add_argument("--only", nargs="+", choices=EXAMPLES, default=list(EXAMPLES))
    parser.add_argument("--seeds", type=int, help="how many, in place of the size's own number")
    options = parser.parse_args()
    size = options.size or "full"
    chosen = [study for study in PLANS[size]() if study.example.name in options.only]
    studies = [replace(study, seeds=options.seeds or study.seeds) for study in chosen]
    if not studies:
        parser.error(f"the {size} size leaves out {', '.join(options.only)}")

    runs = {result_file(run): run for study in studies for run in study.runs()}
    run_all(make, [run for path, run in runs.items() if not path.exists()], options.jobs)
    for study in studies:
        results = [(run, recall(run)) for run in study.runs()]
        rows = comparison(study.example, results)
        print_table(f"{study.example.name} ({size})", rows)
        save(f"paper/{size}/{study.example.name}", rows)
        for name, figure in figures(study.example, results):
            figure.savefig(FOLDER / size / name, dpi=120)
    print(f"\nThe figures are in {FOLDER / size}")


if __name__ == "__main__":
    main()
