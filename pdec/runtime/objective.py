"""The least-squares objective: every point set's rows, weighted and laid end to end.

The points are cut into pieces, which are shared out among processes and threads. Callers see all the rows.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import accumulate
from typing import TypeVar

import torch
from torch import Tensor

from pdec.runtime import cluster, cores
from pdec.runtime.fused import CannotFuse, Fused
from pdec.runtime.jacobian import Jacobian
from pdec.runtime.least_squares import LeastSquares
from pdec.runtime.model import Model
from pdec.runtime.replay import replayed
from pdec.runtime.rows import Block, PointSet, Term, gradients

Multipliers = Mapping[str, Tensor]  # by `term_key`: what a term's rows are multiplied by, in each material
_T = TypeVar("_T")

_THREADED_ROWS = 2000  # below this, threads lose more in waiting for the interpreter than they gain
_LAUNCH_BOUND_ROWS = 100_000


def term_key(block: Block, term: Term) -> str:
    return f"{block.name}/{term.name}"


def row_multipliers(points: PointSet, multipliers: Multipliers) -> Tensor:
    """`(rows, N)`"""
    by_material = torch.stack([multipliers[term_key(points.block, term)] for term in points.terms])
    return by_material[:, points.regions] * points.tempering


@dataclass(frozen=True)
class _Piece:
    points: PointSet
    factors: Tensor
    first_row: int

    def weighted(self, values: Tensor) -> Tensor:
        return (values * self.factors).T.flatten()


class Objective:
    """The loss is the sum of the squares of `rows`. Constants that are `held` get no gradient."""

    def __init__(self, sets: list[PointSet], multipliers: Multipliers, held: bool = False) -> None:
        self.sets, self.held = sets, held
        self.sizes = [len(points.terms) * len(points.points) for points in sets]
        self._pieces = list(self._own_pieces(multipliers))
        self._own_sizes = [piece.factors.numel() for piece in self._pieces]
        self._like = sets[0].points.weights
        self.fused: Fused | None = None
        self._may_fuse = bool(self._pieces)
        self._graphs: dict[object, tuple[Model, Callable[[Tensor], Tensor]]] = {}

    @cached_property
    def factors(self) -> list[Tensor]:
        """On each set's rows."""
        return self.by_set(self._joined([piece.factors.T.flatten() for piece in self._pieces]))

    def rows(self, model: Model) -> Tensor:
        return self._joined([self._replayed(Objective._own_rows, model)])

    def linearize(self, model: Model, earlier: Jacobian | None = None) -> tuple[Tensor, Jacobian]:
        """Rows and their Jacobian, which takes over the memory of an `earlier` one if that fits."""
        shape = (sum(self._own_sizes), len(model.theta))
        own = earlier.own if earlier is not None and earlier.own.shape == shape else model.theta.new_empty(shape)

        def write(pair: tuple[_Piece, Tensor]) -> Tensor:
            piece, out = pair
            linear = piece.points.linearize(model)
            piece.points.write_jacobian(model, linear, piece.factors, out.unflatten(0, piece.factors.shape[::-1]))
            return piece.weighted(linear.values)

        values = self._each(model, write, list(zip(self._pieces, own.split(self._own_sizes), strict=True)))
        if self.held:
            own[:, model.weight_count :] = 0
        return self._joined(values), Jacobian(own, self._places, sum(self.sizes))

    def finite_system(self, model: Model) -> tuple[Tensor, LeastSquares, bool]:
        """Rows and their linear system, with zeros for whatever is not finite, and whether all was finite."""
        rows, jacobian = self.linearize(model)
        if not (finite := bool(cluster.summed(jacobian.own.sum() + rows.sum()).isfinite())):
            jacobian.own.nan_to_num_(0, 0, 0)
        return rows.nan_to_num(0, 0, 0), LeastSquares(jacobian), finite

    def loss_and_gradient(self, model: Model, fuse: bool = False) -> tuple[Tensor, Tensor]:
        """`fuse` asks for compiled code, where that can be had."""
        if fuse and self._may_fuse:
            self._may_fuse = False
            with suppress(CannotFuse):
                self.fused = Fused(list(self._own_shares()), model)
        if fuse and self.fused:
            both = torch.cat([part.view(-1) for part in self.fused(model.theta)])
        else:
            both = self._replayed(Objective._by_autograd, model)
        loss, gradient = cluster.summed(both)[0], both[1:]
        if self.held:
            gradient[model.weight_count :] = 0
        return loss, gradient

    def by_set(self, rows: Tensor) -> list[Tensor]:
        """Joined rows, back in each set's shape `(rows, N)`."""
        return [part.view(len(s.points), -1).T for part, s in zip(rows.split(self.sizes), self.sets, strict=True)]

    def by_term(self, rows: Tensor) -> list[tuple[Block, Term, float]]:
        """The weighted root mean square of each term."""
        squares = torch.cat([part.square().sum(1) for part in self.by_set(rows)]).tolist()
        keys = [(i, term) for i, points in enumerate(self.sets) for term in points.terms]
        found: dict[tuple[int, Term], float] = {}
        for key, square in zip(keys, squares, strict=True):
            found[key] = found.get(key, 0.0) + square
        return [(self.sets[i].block, term, square**0.5) for (i, term), square in found.items()]

    def _own_pieces(self, multipliers: Multipliers) -> Iterator[_Piece]:
        for points, first_row in zip(self.sets, accumulate(self.sizes, initial=0), strict=False):
            weights = points.points.importance.sqrt()
            for span, piece in points.own_pieces:
                factors = row_multipliers(piece, multipliers) * weights[span]
                yield _Piece(piece, factors, first_row + span.start * len(points.terms))

    def _own_shares(self) -> Iterator[tuple[PointSet, Tensor]]:
        """This process's part of each set, uncut, with its factors."""
        for points in self.sets:
            if share := cluster.share(len(points.points)):
                factors = [piece.factors for piece in self._pieces if piece.points.block.name == points.block.name]
                yield points.part(slice(share.start, share.stop)), torch.cat(factors, 1)

    @cached_property
    def _places(self) -> Tensor | slice:
        if cluster.size() == 1:
            return slice(None)
        places = [piece.first_row + torch.arange(piece.factors.numel()) for piece in self._pieces]
        return torch.cat([torch.arange(0), *places]).to(self._like.device)

    def _joined(self, own: list[Tensor]) -> Tensor:
        return cluster.assembled(torch.cat([self._like[:0], *own]), self._places, sum(self.sizes))

    def _replayed(self, method: Callable[["Objective", Model], Tensor], model: Model) -> Tensor:
        """On a GPU a small step is bound by launches, so it is recorded once for all weights of this model."""
        if not model.theta.is_cuda or sum(self._own_sizes) > _LAUNCH_BOUND_ROWS:
            return method(self, model)
        if method not in self._graphs or not _same_but_for_theta(self._graphs[method][0], model):
            objective = weakref.proxy(self)  # so that the graph's memory goes with the objective
            self._graphs[method] = model, replayed(lambda theta: method(objective, model.at(theta)))
        return self._graphs[method][1](model.theta)

    def _own_rows(self, model: Model) -> Tensor:
        parts = self._each(model, lambda piece: piece.weighted(piece.points.values(model)), self._pieces)
        return torch.cat([self._like[:0], *parts])

    def _by_autograd(self, model: Model) -> Tensor:
        """The loss, then its gradient."""
        parts = self._each(model, partial(_loss_and_gradient, model), self._pieces)
        return sum(parts, model.theta.new_zeros(1 + len(model.theta)))

    def _each(self, model: Model, function: Callable[[_T], Tensor], items: list[_T]) -> list[Tensor]:
        """A module of the user's own may not be safe to call from several threads."""
        threaded = model.own and model.theta.is_cpu and sum(self._own_sizes) >= _THREADED_ROWS
        return cores.each(function, items) if threaded else [function(item) for item in items]


def _same_but_for_theta(one: Model, other: Model) -> bool:
    return all(getattr(one, entry.name) is getattr(other, entry.name) for entry in fields(one) if entry.name != "theta")


def _loss_and_gradient(model: Model, piece: _Piece) -> Tensor:
    with torch.enable_grad():
        theta = model.theta.detach().requires_grad_()
        loss = piece.weighted(piece.points.values(model.at(theta))).square().sum()
        return torch.cat([loss.detach()[None], *gradients(loss, [theta])])
