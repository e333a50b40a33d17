"""Which runs are made, at each of three sizes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.paper.examples import EXAMPLES, RECIPE, Example, Refinement

PLAIN, DOUBLED, ENHANCED = "PINN", "PINN, twice the points", "gPINN"
REFINED = " + RAR"
SWEEP = "sweep"


@dataclass(frozen=True)
class Run:
    """`count` is the run's place on the axis of points: a doubled run trains on twice as many."""

    example: str
    method: str
    count: int
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Study:
    """An example as it is run: perhaps shortened, and with some of its methods."""

    example: Example
    seeds: int
    methods: tuple[str, ...] = (PLAIN, DOUBLED, ENHANCED)

    def runs(self) -> Iterator[Run]:
        example = self.example
        for seed in range(self.seeds):
            for method in self.methods:
                yield from (self._fixed(method, count, example.weight, seed) for count in example.counts)
            yield from (self._fixed(SWEEP, example.points, weight, seed) for weight in example.sweep)
            if example.refinement:
                yield from (self._refined(method, example.refinement, seed) for method in (PLAIN, ENHANCED))

    def _settings(self, method: str, points: int, weight: float, seed: int) -> dict[str, Any]:
        weight = 0 if method in (PLAIN, DOUBLED) else weight
        return {**RECIPE, **self.example.training, "points": points, "gradient_weight": weight, "seed": seed}

    def _fixed(self, method: str, count: int, weight: float, seed: int) -> Run:
        settings = self._settings(method, 2 * count if method == DOUBLED else count, weight, seed)
        if "adam_steps" in settings:
            settings["steps"] = settings["adam_steps"] + settings["lbfgs_steps"]
        return Run(self.example.name, method, count, settings)

    def _refined(self, method: str, rar: Refinement, seed: int) -> Run:
        settings = self._settings(method, rar.points, self.example.weight, seed)
        settings |= {
            "refine": "rar",
            "refine_points": rar.added,
            "refine_rounds": rar.rounds,
            "refine_steps": rar.adam_steps,
            "refine_candidates": rar.candidates,
            "refine_threshold": 0,
            "lbfgs_steps": rar.lbfgs_steps,
            "steps": settings["adam_steps"] + rar.lbfgs_steps + rar.rounds * (rar.adam_steps + rar.lbfgs_steps),
        }
        return Run(self.example.name, method + REFINED, rar.points + rar.rounds * rar.added, settings)


def shortened(example: Example, rounds: int, adam_steps: int, lbfgs_steps: int) -> Example:
    """A few large rounds that end at the example's point count. Runs without RAR get as many steps in all."""
    start, round_steps = example.refinement.points if example.refinement else 0, adam_steps // 10
    # Among the paper's 100,000 candidates, the many worst would all lie in one small spot.
    rar = Refinement(start, rounds, (example.points - start) // rounds, round_steps, lbfgs_steps, candidates=10_000)
    steps = {"adam_steps": adam_steps, "lbfgs_steps": lbfgs_steps + rounds * (round_steps + lbfgs_steps)}
    return replace(example, counts=(example.points,), training={**example.training, **steps}, refinement=rar)


def full() -> list[Study]:
    return [Study(example, seeds=10) for example in EXAMPLES.values()]


def short() -> list[Study]:
    def at_one_count(name: str) -> Example:
        return replace(EXAMPLES[name], counts=(EXAMPLES[name].points,), sweep=())

    pair = (PLAIN, ENHANCED)
    return [
        Study(at_one_count("function_fit"), 3),
        Study(replace(EXAMPLES["poisson_1d"], counts=(10, 20)), 3),
        Study(at_one_count("diffusion_reaction"), 3),
        *(Study(at_one_count(name), 3) for name in ("brinkman_viscosity", "brinkman_both", "brinkman_noisy")),
        Study(at_one_count("reaction_rate"), 3, pair),
        Study(shortened(EXAMPLES["burgers"], rounds=8, adam_steps=10_000, lbfgs_steps=2000), 1, pair),
        Study(shortened(EXAMPLES["allen_cahn"], rounds=5, adam_steps=4000, lbfgs_steps=1200), 1, pair),
    ]


def quick() -> list[Study]:
    """Every example and every kind of figure, with far too few steps to mean anything."""

    def cut(example: Example) -> Example:
        if example.refinement:
            return shortened(example, rounds=2, adam_steps=100, lbfgs_steps=20)
        training = {**example.training, "steps": 500}
        counts = tuple(sorted({example.counts[0], example.points}))
        return replace(example, counts=counts, training=training, sweep=example.sweep[::2])

    return [Study(cut(example), seeds=1) for example in EXAMPLES.values()]


PLANS = {"full": full, "short": short, "quick": quick}
