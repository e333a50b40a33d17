"""DeepXDE on PyTorch, by nested autograd."""

import torch
from torch import Tensor

from benchmarks.adam_step.timing import LAP, RATE, WEIGHT, Size, Tick, residual
from benchmarks.peers.race import constrained
from benchmarks.peers.with_deepxde import RECIPES, dde


class Ticker(dde.callbacks.Callback):  # type: ignore[name-defined]
    def __init__(self, tick: Tick) -> None:
        super().__init__()
        self.tick = tick

    def on_epoch_end(self) -> None:
        if self.model.train_state.step % LAP == 1:
            self.tick()


def train(size: Size, enhanced: bool, steps: int, tick: Tick) -> None:
    def plain(points: Tensor, u: Tensor) -> Tensor:
        u_x, u_t = (dde.grad.jacobian(u, points, j=axis) for axis in (0, 1))
        return residual(size.problem, u, u_x, u_t, dde.grad.hessian(u, points))

    box = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 1))
    net = dde.nn.FNN(size.layers, "tanh", "Glorot normal")
    net.apply_output_transform(lambda points, raw: constrained(size.problem, torch, raw, *points.split(1, dim=1)))
    residuals = RECIPES[size.problem].residuals if enhanced else plain
    model = dde.Model(dde.data.TimePDE(box, residuals, [], num_domain=size.points), net)
    model.compile("adam", lr=RATE, loss_weights=[1, WEIGHT, WEIGHT] if enhanced else [1], verbose=0)
    model.train(iterations=steps, callbacks=[Ticker(tick)], verbose=0)
