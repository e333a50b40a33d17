"""The least-squares objective: every point set's rows, weighted and laid end to end."""

from collections.abc import Mapping
from contextlib import suppress

import torch
from torch import Tensor

from pdec.runtime.fused import CannotFuse, Fused
from pdec.runtime.model import Model
from pdec.runtime.rows import Block, PointSet, Term

Multipliers = Mapping[str, Tensor]  # by `term_key`: what a term's rows are multiplied by, in each material


def term_key(block: Block, term: Term) -> str:
    return f"{block.name}/{term.name}"


def row_multipliers(points: PointSet, multipliers: Multipliers) -> Tensor:
    """`(rows, N)`"""
    by_material = torch.stack([multipliers[term_key(points.block, term)] for term in points.terms])
    return by_material[:, points.regions] * points.tempering


class Objective:
    """The loss is the sum of the squares of `rows`. Constants that are `held` get no gradient."""

    def __init__(self, sets: list[PointSet], multipliers: Multipliers, held: bool = False) -> None:
        self.sets, self.held = sets, held
        self.factors = [row_multipliers(points, multipliers) * points.points.weights.sqrt() for points in sets]
        self.sizes = [factor.numel() for factor in self.factors]
        self.fused: Fused | None = None
        self._may_fuse = True

    def rows(self, model: Model) -> Tensor:
        return self._joined([points.values(model) for points in self.sets])

    def linearize(self, model: Model, space: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Rows and their Jacobian. `space` is an earlier Jacobian, whose memory is used again if it fits."""
        shape = (sum(self.sizes), len(model.theta))
        jacobian = space if space is not None and space.shape == shape else model.theta.new_empty(shape)
        values = []
        for points, factors, out in zip(self.sets, self.factors, jacobian.split(self.sizes), strict=True):
            linear = points.linearize(model)
            points.write_jacobian(model, linear, factors, out.unflatten(0, factors.shape[::-1]))
            values.append(linear.values)
        if self.held:
            jacobian[:, model.weight_count :] = 0
        return self._joined(values), jacobian

    def loss_and_gradient(self, model: Model, fuse: bool = False) -> tuple[float, Tensor]:
        """`fuse` asks for compiled code, where that can be had."""
        if fuse and self._may_fuse:
            self._may_fuse = False
            with suppress(CannotFuse):
                self.fused = Fused(list(zip(self.sets, self.factors, strict=True)), model)
        loss, gradient = self.fused(model.theta) if fuse and self.fused else self._by_autograd(model)
        if self.held:
            gradient[model.weight_count :] = 0
        return loss.item(), gradient

    def by_set(self, rows: Tensor) -> list[Tensor]:
        """Joined rows, back in each set's shape `(rows, N)`."""
        return [part.view(f.shape[::-1]).T for part, f in zip(rows.split(self.sizes), self.factors, strict=True)]

    def by_term(self, rows: Tensor) -> list[tuple[Block, Term, float]]:
        """The weighted root mean square of each term."""
        found: dict[tuple[int, Term], float] = {}
        for i, part in enumerate(self.by_set(rows)):
            for term, square in zip(self.sets[i].terms, part.square().sum(1).tolist(), strict=True):
                found[i, term] = found.get((i, term), 0.0) + square
        return [(self.sets[i].block, term, square**0.5) for (i, term), square in found.items()]

    def _by_autograd(self, model: Model) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            theta = model.theta.detach().requires_grad_()
            loss = self.rows(model.at(theta)).square().sum()
            return loss, torch.autograd.grad(loss, theta)[0]

    def _joined(self, values: list[Tensor]) -> Tensor:
        return torch.cat([(value * factor).T.flatten() for value, factor in zip(values, self.factors, strict=True)])
