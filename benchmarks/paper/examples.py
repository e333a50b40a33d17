"""The paper's examples: its recipe for each, as pdec settings, and what it reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# Everything that pdec would otherwise choose is set as the paper has it.
RECIPE = {
    "activation": "tanh",
    "init": "glorot",
    "gradient_share": 1,
    "scaling": "none",
    "refine": "none",
    "windows": 1,
    "tolerance": 0,
    "max_seconds": 1e7,
    "dtype": "float32",
    "learning_rate": 1e-3,
}


@dataclass(frozen=True)
class Refinement:
    """RAR: from `points` points, `rounds` rounds that each add `added` and then train with Adam and L-BFGS."""

    points: int
    rounds: int
    added: int
    adam_steps: int = 10_000
    lbfgs_steps: int = 15_000
    candidates: int = 100_000


@dataclass(frozen=True)
class Example:
    """`points` is the count at which the paper compares methods, and `counts` those that its curves run over."""

    name: str
    ansatz: str
    weight: float
    points: int
    counts: tuple[int, ...]
    training: Mapping[str, Any]
    published: Mapping[str, str]
    sweep: tuple[float, ...] = ()
    refinement: Refinement | None = None


def adam(steps: int, sampler: str = "grid", **others: Any) -> dict[str, Any]:
    return {"optimizer": "adam", "steps": steps, "width": 20, "depth": 3, "sampler": sampler} | others


def adam_then_lbfgs(width: int, depth: int) -> dict[str, Any]:
    steps = {"adam_steps": 20_000, "lbfgs_steps": 15_000}
    return {"optimizer": "adam_lbfgs", "width": width, "depth": depth, "sampler": "sobol"} | steps


def brinkman(name: str, points: int, counts: tuple[int, ...], published: Mapping[str, str]) -> Example:
    return Example(name, "ansatz u = tanh(x)*tanh(1 - x)*net", 0.1, points, counts, adam(50_000), published)


EXAMPLES = {
    example.name: example
    for example in (
        Example(
            "function_fit",
            ansatz="",
            weight=1,
            points=15,
            counts=(5, 10, 15, 20, 25, 30),
            training=adam(10_000),
            published={"PINN": "over 10%", "gPINN": "about 1%"},
        ),
        Example(
            "poisson_1d",
            ansatz="ansatz u = x*(pi - x)*net + x",
            weight=0.01,
            points=20,
            counts=(10, 12, 14, 16, 18, 20),
            training=adam(20_000),
            published={"PINN": "0.48%", "gPINN": "about 10x better in u, 100x in u_x"},
            sweep=(1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10),
        ),
        Example(
            "diffusion_reaction",
            ansatz="ansatz u = (x^2 - pi^2)*(1 - exp(-t))*net + sum(sin(i*x)/i, i, 1, 4) + sin(8*x)/8",
            weight=0.1,
            points=50,
            counts=(20, 40, 50, 80, 110, 140),
            training=adam(100_000, "sobol", learning_rate=1e-4),
            published={"PINN": "about 100%", "gPINN": "0.2%"},
            sweep=(0.01, 0.1, 1),
        ),
        brinkman("brinkman_viscosity", 10, (5, 10, 20, 30), {"gPINN": "about 10x better in u and u_x"}),
        brinkman("brinkman_both", 10, (10,), {"PINN": "finds K, misses nu_e", "gPINN": "finds both"}),
        brinkman("brinkman_noisy", 15, (15,), {"PINN, twice the points": "nearly matches gPINN"}),
        Example(
            "reaction_rate",
            ansatz="ansatz u = x*(1 - x)*net",
            weight=0.01,
            points=10,
            counts=(10,),
            training=adam(200_000, learning_rate=1e-4),
            published={"gPINN": "k much closer than PINN's"},
        ),
        Example(
            "burgers",
            ansatz="ansatz u = (1 - x^2)*(1 - exp(-t))*net - sin(pi*x)",
            weight=1e-4,
            points=1900,
            counts=(1500, 1900, 2500, 3000),
            training=adam_then_lbfgs(width=32, depth=3),
            published={
                "PINN": "about 10%",
                "gPINN": "under 1%",
                "PINN + RAR": "about 0.3%",
                "gPINN + RAR": "about 0.3%",
            },
            refinement=Refinement(points=1500, rounds=40, added=10),
        ),
        Example(
            "allen_cahn",
            ansatz="ansatz u = t*(1 - x^2)*net + x^2*cos(pi*x)",
            weight=1e-4,
            points=2000,
            counts=(500, 1000, 2000, 3000, 4000),
            training=adam_then_lbfgs(width=64, depth=4),
            published={
                "PINN, twice the points": "1%",
                "gPINN": "1%",
                "gPINN + RAR": "1% at 700 points, near 0.1% from 1500",
            },
            refinement=Refinement(points=500, rounds=100, added=30),
        ),
    )
}
