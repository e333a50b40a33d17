"""DeepXDE on PyTorch, by nested autograd."""

from torch import Tensor

from benchmarks.adam_step.timing import LAP, RATE, WEIGHT, Size, Tick, residual
from benchmarks.peers.with_deepxde import RESIDUALS, dde, new_model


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

    model = new_model(size.problem, RESIDUALS[size.problem] if enhanced else plain, size.layers, size.points)
    model.compile("adam", lr=RATE, loss_weights=[1, WEIGHT, WEIGHT] if enhanced else [1], verbose=0)
    model.train(iterations=steps, callbacks=[Ticker(tick)], verbose=0)
