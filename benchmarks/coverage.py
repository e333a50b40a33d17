"""Are the standard errors honest? Infer the Brinkman-Forchheimer constants from many samples of noisy readings.

Each true constant should lie within two standard errors of the inferred one about 19 times in 20.
"""

from functools import partial

import numpy as np
import torch

import pdec
from benchmarks.jobs import command_line, run_all
from benchmarks.reporting import Row, print_table, save, share
from benchmarks.scoring import exact_model, truth_of
from benchmarks.variants import variant

SPEC = "brinkman_noisy"
READINGS = 12
NOISE = 0.05


def infer_from_sample(seed: int, seconds: float) -> list[Row]:
    """One row for each constant."""
    x = np.linspace(0, 1, READINGS + 2)[1:-1]
    with variant(SPEC) as problem:
        clean, truth = exact_model(problem)(torch.tensor(x[:, None])).numpy().ravel(), truth_of(problem)
    with variant(SPEC, readings={"x": x, "u": np.random.default_rng(seed).normal(clean, NOISE)}) as problem:
        summary = pdec.train(problem, seed=seed, max_seconds=seconds, device="cpu", progress=False).summary
    rows = []
    for name, value in truth.constants.items():
        found, deviation = summary["inferred"][name], summary["inferred_std"].get(name)
        row = {"sample": seed, "constant": name, "true": value, "inferred": found, "standard error": deviation}
        # A missing or infinite standard error covers anything, and so counts as a miss.
        covered = deviation is not None and abs(found - value) <= 2 * deviation < np.inf
        rows.append(row | {"covered": covered, "converged": summary["converged"]})
    return rows


def totals(samples: list[list[Row]]) -> list[Row]:
    covered = {rows[0]["constant"]: [row["covered"] for row in rows] for rows in zip(*samples, strict=True)}
    covered["all at once"] = [all(row["covered"] for row in rows) for rows in samples]
    return [{"constant": name, "within two standard errors": share(hits)} for name, hits in covered.items()]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=120, help="budget of a run")
    options = parser.parse_args()
    samples = run_all(partial(infer_from_sample, seconds=options.seconds), range(options.samples), options.jobs)
    save("coverage", samples)
    print_table("Samples", [row for rows in samples for row in rows])
    print_table("Coverage", totals(samples))


if __name__ == "__main__":
    main()
