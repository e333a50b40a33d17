"""DeepXDE on PyTorch with the paper's gPINN + RAR recipe: Adam, then L-BFGS, in every round."""

import contextlib
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.peers.race import Entry, Stopwatch, constrained
from benchmarks.references import DIFFUSIVITY, VISCOSITY

# DeepXDE chooses its backend when it is imported.
os.environ["DDE_BACKEND"] = "pytorch"
dde = importlib.import_module("deepxde")

LOSS_WEIGHTS = [1, 1e-4, 1e-4]
CANDIDATES = 100_000
ADAM_STEPS_BETWEEN_SCORES = 500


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


@dataclass(frozen=True)
class Recipe:
    residuals: Callable[[Tensor, Tensor], list[Tensor]]
    layers: list[int]
    points: int
    added: int
    rounds: int


RECIPES = {
    "burgers": Recipe(burgers, [2, 32, 32, 32, 1], points=1500, added=10, rounds=40),
    "allen_cahn": Recipe(allen_cahn, [2, 64, 64, 64, 64, 1], points=500, added=30, rounds=100),
}


class Over(Exception):
    """Leaves DeepXDE's loops once the stopwatch says so."""


class Scorer(dde.callbacks.Callback):  # type: ignore[name-defined]
    def __init__(self, stopwatch: Stopwatch, every: int) -> None:
        super().__init__()
        self.stopwatch, self.every, self.calls = stopwatch, every, 0

    def on_epoch_end(self) -> None:
        self.calls += 1
        if self.calls % self.every == 0 and self.stopwatch.check(lambda *xt: self.model.predict(np.column_stack(xt))):
            raise Over


def train_round(model: Any, stopwatch: Stopwatch, adam_steps: int, *callbacks: Any) -> None:
    model.compile("adam", lr=1e-3, loss_weights=LOSS_WEIGHTS, verbose=0)
    model.train(iterations=adam_steps, callbacks=[Scorer(stopwatch, ADAM_STEPS_BETWEEN_SCORES), *callbacks], verbose=0)
    model.compile("L-BFGS", loss_weights=LOSS_WEIGHTS, verbose=0)
    model.train(callbacks=[Scorer(stopwatch, every=1)], verbose=0)


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    recipe = RECIPES[entry.problem]
    dde.config.set_random_seed(entry.seed)
    box = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    net = dde.nn.FNN(recipe.layers, "tanh", "Glorot normal")
    net.apply_output_transform(lambda points, raw: constrained(entry.problem, torch, raw, *points.split(1, dim=1)))
    model = dde.Model(dde.data.TimePDE(box, recipe.residuals, [], num_domain=recipe.points), net)
    with contextlib.suppress(Over):
        train_round(model, stopwatch, 20_000)
        for _ in range(recipe.rounds):
            candidates = box.random_points(CANDIDATES)
            residual = model.predict(candidates, operator=recipe.residuals)[0].ravel()
            model.data.add_anchors(candidates[np.argsort(abs(residual))[-recipe.added :]])
            train_round(model, stopwatch, 10_000, dde.callbacks.EarlyStopping(min_delta=1e-4, patience=2000))
