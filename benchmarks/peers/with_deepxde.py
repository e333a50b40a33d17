"""DeepXDE on PyTorch.

On Burgers and Allen-Cahn it follows the paper's gPINN + RAR recipe, in float32: Adam, then L-BFGS, in every round.
On the others it is a plain PINN in float64, with 200 Adam steps and then L-BFGS. A 3x32 network on about twice the
points was slower on all three. The loss is scaled up, since PyTorch's L-BFGS ignores curvature below a fixed size;
unscaled, the Poisson problem's first 15 s went no differently.
"""

import contextlib
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.peers.problems import CONDUCTIVITY, CONTESTS, FLOW_VISCOSITY, poisson_source
from benchmarks.peers.race import Entry, Stopwatch
from benchmarks.references import DIFFUSIVITY, VISCOSITY

# DeepXDE chooses its backend when it is imported.
os.environ["DDE_BACKEND"] = "pytorch"
dde = importlib.import_module("deepxde")
# PyTorch imports this with its first optimizer, and imports are not timed.
importlib.import_module("torch._dynamo")

GPINN_WEIGHTS = [1, 1e-4, 1e-4]
CANDIDATES = 100_000
STEPS_BETWEEN_SCORES = 100

Residuals = Callable[[Tensor, Tensor], list[Tensor]]


def derivatives(points: Tensor, u: Tensor) -> tuple[Tensor, ...]:
    """u_x, u_t, u_xx, u_xt, u_tt, u_xxx and u_xxt."""
    second = [dde.grad.hessian(u, points, i=i, j=j) for i, j in ((0, 0), (0, 1), (1, 1))]
    first, third = ([dde.grad.jacobian(of, points, j=j) for j in (0, 1)] for of in (u, second[0]))
    return *first, *second, *third


def burgers(points: Tensor, u: Tensor) -> list[Tensor]:
    u_x, u_t, u_xx, u_xt, u_tt, u_xxx, u_xxt = derivatives(points, u)
    return [
        u_t + u * u_x - VISCOSITY * u_xx,
        u_xt + u_x**2 + u * u_xx - VISCOSITY * u_xxx,
        u_tt + u_t * u_x + u * u_xt - VISCOSITY * u_xxt,
    ]


def allen_cahn(points: Tensor, u: Tensor) -> list[Tensor]:
    u_x, u_t, u_xx, u_xt, u_tt, u_xxx, u_xxt = derivatives(points, u)
    growth = 5 - 15 * u**2
    return [
        u_t - DIFFUSIVITY * u_xx - 5 * (u - u**3),
        u_xt - DIFFUSIVITY * u_xxx - growth * u_x,
        u_tt - DIFFUSIVITY * u_xxt - growth * u_t,
    ]


def laplacian(points: Tensor, u: Tensor, axes: int, component: int = 0) -> Tensor:
    return sum(dde.grad.hessian(u, points, component=component, i=axis, j=axis) for axis in range(axes))


def kovasznay(points: Tensor, fields: Tensor) -> list[Tensor]:
    u, v, _ = fields.split(1, dim=1)
    (u_x, u_y), (v_x, v_y), (p_x, p_y) = (
        [dde.grad.jacobian(fields, points, i=i, j=j) for j in (0, 1)] for i in range(3)
    )
    return [
        u * u_x + v * u_y + p_x - FLOW_VISCOSITY * laplacian(points, fields, 2, component=0),
        u * v_x + v * v_y + p_y - FLOW_VISCOSITY * laplacian(points, fields, 2, component=1),
        u_x + v_y,
    ]


def poisson_3d(points: Tensor, u: Tensor) -> list[Tensor]:
    return [laplacian(points, u, 3) - poisson_source(torch, *points.detach().split(1, dim=1))]


def heat_2d(points: Tensor, u: Tensor) -> list[Tensor]:
    return [dde.grad.jacobian(u, points, j=2) - CONDUCTIVITY * laplacian(points, u, 2)]


RESIDUALS = {residuals.__name__: residuals for residuals in (burgers, allen_cahn, kovasznay, poisson_3d, heat_2d)}


@dataclass(frozen=True)
class Recipe:
    """`rounds` of RAR each add `added` points."""

    layers: list[int]
    points: int
    loss_weights: list[float]
    adam_steps: int = 200
    dtype: str = "float64"
    added: int = 0
    rounds: int = 0


RECIPES = {
    "burgers": Recipe([2, 32, 32, 32, 1], 1500, GPINN_WEIGHTS, 20_000, "float32", added=10, rounds=40),
    "allen_cahn": Recipe([2, 64, 64, 64, 64, 1], 500, GPINN_WEIGHTS, 20_000, "float32", added=30, rounds=100),
    "kovasznay": Recipe([2, 20, 20, 20, 3], 300, [1e4] * 3),
    "poisson_3d": Recipe([3, 20, 20, 20, 1], 500, [1e4]),
    "heat_2d": Recipe([3, 20, 20, 20, 1], 500, [1e4]),
}


class Over(Exception):
    """Leaves DeepXDE's loops once the stopwatch says so."""


class Scorer(dde.callbacks.Callback):  # type: ignore[name-defined]
    def __init__(self, stopwatch: Stopwatch, every: int) -> None:
        super().__init__()
        self.stopwatch, self.every, self.calls = stopwatch, every, 0

    def on_epoch_end(self) -> None:
        self.calls += 1
        if self.calls % self.every == 0 and self.stopwatch.check(self.model.predict):
            raise Over


def new_model(problem: str, residuals: Residuals, layers: list[int], points: int) -> Any:
    """Every condition is built into the network, so time is an axis like any other."""
    contest = CONTESTS[problem]
    net = dde.nn.FNN(layers, "tanh", "Glorot normal")
    net.apply_output_transform(lambda at, raw: contest.ansatz(torch, raw, *at.split(1, dim=1)))
    box = dde.geometry.Hypercube(*zip(*contest.box, strict=True))
    return dde.Model(dde.data.PDE(box, residuals, [], num_domain=points), net)


def train_round(model: Any, recipe: Recipe, stopwatch: Stopwatch, adam_steps: int, *callbacks: Any) -> None:
    model.compile("adam", lr=1e-3, loss_weights=recipe.loss_weights, verbose=0)
    model.train(iterations=adam_steps, callbacks=[Scorer(stopwatch, STEPS_BETWEEN_SCORES), *callbacks], verbose=0)
    model.compile("L-BFGS", loss_weights=recipe.loss_weights, verbose=0)
    model.train(callbacks=[Scorer(stopwatch, every=1)], verbose=0)


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    recipe, residuals = RECIPES[entry.problem], RESIDUALS[entry.problem]
    dde.config.set_default_float(recipe.dtype)
    dde.config.set_random_seed(entry.seed)
    dde.optimizers.LBFGS_options.update(iter_per_step=STEPS_BETWEEN_SCORES, fun_per_step=2 * STEPS_BETWEEN_SCORES)
    if not recipe.rounds:
        dde.optimizers.LBFGS_options["maxiter"] = 10**6
    model = new_model(entry.problem, residuals, recipe.layers, recipe.points)
    with contextlib.suppress(Over):
        train_round(model, recipe, stopwatch, recipe.adam_steps)
        for _ in range(recipe.rounds):
            candidates = model.data.geom.random_points(CANDIDATES)
            residual = model.predict(candidates, operator=residuals)[0].ravel()
            model.data.add_anchors(candidates[np.argsort(abs(residual))[-recipe.added :]])
            train_round(model, recipe, stopwatch, 10_000, dde.callbacks.EarlyStopping(min_delta=1e-4, patience=2000))
