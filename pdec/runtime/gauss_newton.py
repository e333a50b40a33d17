"""Levenberg-Marquardt, the default optimizer."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor

from pdec.runtime.least_squares import LeastSquares
from pdec.runtime.model import Model
from pdec.runtime.networks import Perceptron
from pdec.runtime.objective import Objective
from pdec.runtime.records import record

_TRIES = 12
_FITTING_STEPS = 25
_AS_PROMISED = 0.85  # a step that gains this share of what the linear model promised earns much less damping
_AFTER_GOOD, _AFTER_FAIR, _AFTER_FAILURE = 1 / 4, 1 / 1.3, 2.5  # factors on the damping
_BENDS = 5
_WORTH_BENDING = 0.97  # bending goes on while it brings the loss below this share
_MOST_BEND = 1.0  # of the straight step's length
_MOST_REACH = 1e4


@record
@dataclass
class GaussNewton:
    batches: ClassVar[bool] = True
    damping: float = 0.03
    jacobian: Tensor | None = field(default=None, metadata={"stored": False})  # kept for its memory
    rows: Tensor | None = field(default=None, metadata={"stored": False})  # where the last step ended

    def step(self, objective: Objective, model: Model) -> tuple[Model, float]:
        """The model after one step, which is the same model if no finite step lowers the loss, and its loss."""
        rows, self.jacobian = objective.linearize(model, self.jacobian)
        loss, self.rows = float(rows @ rows), rows
        reach = _stretch_biases(model, self.jacobian)
        system = LeastSquares(self.jacobian)
        if not math.isfinite(loss + system.least_damping):
            return model, math.nan
        damping = self.damping
        for failures in range(_TRIES):
            damping = system.factor(damping)
            change, found = _bent_step(objective, model, system, rows, reach)
            if (reached := float(found @ found)) < loss:
                promised = loss - float((rows + self.jacobian @ change).square().sum())
                good = loss - reached > _AS_PROMISED * promised
                self.damping = damping * (1 if failures else _AFTER_GOOD if good else _AFTER_FAIR)
                self.rows = found
                return model.at(model.theta + reach * change), reached
            damping *= _AFTER_FAILURE
        self.damping *= _AFTER_FAILURE
        return model, loss


def fitted(model: Model, objective: Objective, enough: float) -> Model:
    """The model after a few steps toward a loss that is low enough."""
    optimizer = GaussNewton()
    for _ in range(_FITTING_STEPS):
        model, loss = optimizer.step(objective, model)
        if not loss > enough:
            break
    return model


def _bent_step(
    objective: Objective, model: Model, system: LeastSquares, rows: Tensor, reach: Tensor
) -> tuple[Tensor, Tensor]:
    """A step and the rows at its end. Solving again for what the linear model missed bends it along the valley.

    The first bend is geodesic acceleration. Each costs one evaluation, far less than a new Gram matrix.
    """
    change = best = straight = -system.solve(rows)
    least, best_rows = math.inf, rows
    for bends in range(_BENDS + 1):
        found = objective.rows(model.at(model.theta + reach * change))
        loss, before = float(found @ found), least
        if loss < least:
            best, best_rows, least = change, found, loss
        if bends == _BENDS or not loss < _WORTH_BENDING * before:
            break
        change = -system.solve(found - system.jacobian @ change)
        if (change - straight).norm() > _MOST_BEND * straight.norm():
            break
    return best, best_rows


def _stretch_biases(model: Model, jacobian: Tensor) -> Tensor:
    """Stretch weak columns of the outputs' biases, in place, and return the factors. A level needs no damping."""
    reach = torch.ones_like(model.theta)
    for network, span in zip(model.networks, model.spans, strict=True):
        if isinstance(network, Perceptron):
            biases = slice(span.stop - len(network.outputs), span.stop)
            reach[biases] = (1 / jacobian[:, biases].norm(dim=0)).clamp(1, _MOST_REACH)
            jacobian[:, biases] *= reach[biases]
    return reach
