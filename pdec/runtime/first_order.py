"""Adam and L-BFGS. Each is a record of its own state, and never accepts a step that is not finite."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from pdec.runtime.model import Model
from pdec.runtime.objective import Objective
from pdec.runtime.records import record

_BACKTRACKS = 24
_MEMORY = 50


@record
@dataclass
class Adam:
    batches: ClassVar[bool] = False
    rate: float
    fuse: bool = False
    count: int = 0
    mean: Tensor | None = None
    square: Tensor | None = None
    last_finite: Tensor | None = None

    def step(self, objective: Objective, model: Model) -> tuple[Model, float]:
        loss, gradient = objective.loss_and_gradient(model, self.fuse)
        if not math.isfinite(loss + float(gradient.sum())):
            self.rate /= 2
            return (model if self.last_finite is None else model.at(self.last_finite)), math.nan
        if self.mean is None or self.square is None:
            self.mean = self.square = torch.zeros_like(gradient)
        self.count, self.last_finite = self.count + 1, model.theta
        self.mean, self.square = self.mean.lerp(gradient, 0.1), self.square.lerp(gradient * gradient, 0.001)
        spread = (self.square / (1 - 0.999**self.count)).sqrt_().add_(1e-8)
        return model.at(model.theta.addcdiv(self.mean, spread, value=-self.rate / (1 - 0.9**self.count))), loss


@record
@dataclass
class Lbfgs:
    """`moves` and `turns` are the recent changes in the weights and in the gradient, oldest first."""

    batches: ClassVar[bool] = False
    fuse: bool = False
    moves: Tensor | None = None
    turns: Tensor | None = None
    gradient: Tensor | None = None
    loss: float = math.inf
    stuck: bool = False

    def step(self, objective: Objective, model: Model) -> tuple[Model, float]:
        if self.gradient is None:
            self.loss, self.gradient = objective.loss_and_gradient(model, self.fuse)
        move = -self._newton_direction(self.gradient)
        for _ in range(_BACKTRACKS):
            loss, gradient = objective.loss_and_gradient(model.at(model.theta + move), self.fuse)
            if loss < self.loss + 1e-4 * float(self.gradient @ move) and gradient.isfinite().all():
                self._remember(move, gradient - self.gradient)
                self.loss, self.gradient = loss, gradient
                return model.at(model.theta + move), loss
            move = move * 0.3
        self.stuck, self.moves, self.turns = self.moves is None, None, None
        return model, self.loss

    def _remember(self, move: Tensor, turn: Tensor) -> None:
        if move @ turn > 1e-10 * move.norm() * turn.norm():
            self.moves = move[None] if self.moves is None else torch.cat([self.moves[1 - _MEMORY :], move[None]])
            self.turns = turn[None] if self.turns is None else torch.cat([self.turns[1 - _MEMORY :], turn[None]])

    def _newton_direction(self, gradient: Tensor) -> Tensor:
        """The two-loop recursion, with each loop as one triangular solve."""
        if self.moves is None or self.turns is None:
            return gradient / max(1.0, float(gradient.abs().sum()))
        products = (self.moves @ self.turns.T).triu()
        first = torch.linalg.solve_triangular(products, (self.moves @ gradient)[:, None], upper=True)[:, 0]
        scaled = (gradient - first @ self.turns) * (products[-1, -1] / self.turns[-1].square().sum())
        right = products.diagonal() * first - self.turns @ scaled
        return scaled + torch.linalg.solve_triangular(products.T, right[:, None], upper=False)[:, 0] @ self.moves
