"""Levenberg-Marquardt, the default optimizer."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from pdec.runtime.lab import X
from pdec.runtime.least_squares import LeastSquares
from pdec.runtime.model import Model
from pdec.runtime.networks import Perceptron
from pdec.runtime.objective import Objective
from pdec.runtime.records import record

_TRIES = 12
_MOST_REACH = 1e4


@record
@dataclass
class GaussNewton:
    """Levenberg-Marquardt, with each step bent along the valley by solving again for what it did not foresee."""

    batches: ClassVar[bool] = True
    damping: float = X("damping", 0.03)
    space: Tensor | None = field(default=None, metadata={"stored": False})
    rows: Tensor | None = field(default=None, metadata={"stored": False})  # where the last step ended

    def step(self, objective: Objective, model: Model) -> tuple[Model, float]:
        rows, self.space = objective.linearize(model, self.space)
        loss, self.rows = float(rows @ rows), rows
        reach = _reach(model, self.space)
        system = LeastSquares(self.space)
        if not math.isfinite(loss + system.least_damping):
            return model, math.nan
        for _ in range(_TRIES):
            self.damping = system.factor(self.damping)
            change, found = self._bent_step(objective, model, system, rows, reach)
            if (reached := float(found @ found)) < loss:
                self.rows = found
                promised = loss - float((rows + self.space @ change).square().sum())
                self.damping /= X("down", 4.0) if loss - reached > X("rho", 0.85) * promised else X("down2", 1.3)
                return model.at(model.theta + reach * change), reached
            self.damping *= X("up", 2.5)
        self.damping /= X("up", 2.5) ** (_TRIES - 1)
        return model, loss

    @staticmethod
    def _bent_step(objective: Objective, model: Model, system: LeastSquares, rows: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
        change = best = straight = -system.solve(rows)
        least, best_rows = math.inf, rows
        for bends in range(X("bends", 3) + 1):
            found = objective.rows(model.at(model.theta + reach * change))
            loss = float(found @ found)
            if not loss < least:
                break
            best, best_rows, least, gain = change, found, loss, loss / least
            if bends == X("bends", 3) or gain > X("gain", 0.9):
                break
            change = -system.solve(found - system.jacobian @ change)
            if (change - straight).norm() > X("alpha", 0.6) * straight.norm():
                break
        return best, best_rows


def _reach(model: Model, jacobian: Tensor) -> Tensor:
    """Stretch weak columns of the outputs' biases, in place. Rows are linear in those, so they need no damping."""
    reach = torch.ones_like(model.theta)
    for network, span in zip(model.networks, model.spans, strict=True):
        if isinstance(network, Perceptron):
            biases = slice(span.stop - len(network.outputs), span.stop)
            reach[biases] = (1 / jacobian[:, biases].norm(dim=0)).clamp(1, _MOST_REACH)
            if X("kappa", 0):
                biases = slice(span.stop - len(network.outputs) * (1 + network.hidden[-1]), span.stop)
                reach[biases] *= X("kappa", 0)
            jacobian[:, biases] *= reach[biases]
    return reach
