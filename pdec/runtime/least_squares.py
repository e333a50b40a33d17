"""Damped linear least squares through the smaller Gram matrix."""

import numpy as np
import torch
from torch import Tensor

from pdec.runtime.cores import CORES, pool, torch_threads

_ROWS_A_CORE = 300
_LARGE = 1500  # unknowns, from which a factorisation is worth several threads


class LeastSquares:
    """Minimises |J x - b|² + damping |x|², by JᵀJ, or by J Jᵀ where rows are fewer than unknowns."""

    def __init__(self, jacobian: Tensor) -> None:
        self.jacobian, self.damping = jacobian, 0.0
        self.by_rows = jacobian.shape[0] < jacobian.shape[1]
        self.gram = _gram(jacobian.T if self.by_rows else jacobian)
        # Below this, rounding in the Gram matrix outweighs the damping.
        self.least_damping = float(self.gram.diagonal().max()) * torch.finfo(jacobian.dtype).eps

    def factor(self, damping: float) -> float:
        """Factor with this damping, or the least above it that works, and return the one used."""
        damping = max(damping, self.least_damping, torch.finfo(self.gram.dtype).tiny)
        if damping == self.damping:
            return damping
        self.damping = damping
        while (lower := _cholesky(self.gram, self.damping)) is None:
            self.damping *= 4
        self.lower = lower
        return self.damping

    def solve(self, rows: Tensor) -> Tensor:
        if self.by_rows:
            return self._divide(rows[:, None])[:, 0] @ self.jacobian
        return self._divide((rows @ self.jacobian)[:, None])[:, 0]

    def inverse_times(self, columns: Tensor) -> Tensor:
        """(JᵀJ + damping)⁻¹ times `(unknowns, k)`."""
        if self.by_rows:
            return (columns - self.jacobian.T @ self._divide(self.jacobian @ columns)) / self.damping
        return self._divide(columns)

    def _divide(self, columns: Tensor) -> Tensor:
        halfway = torch.linalg.solve_triangular(self.lower, columns, upper=False)
        return torch.linalg.solve_triangular(self.lower.T, halfway, upper=True)


def _gram(factor: Tensor) -> Tensor:
    """factorᵀ factor. On the CPU, NumPy sees the symmetry and does half of PyTorch's work."""
    if factor.device.type != "cpu":
        return factor.T @ factor
    parts = np.array_split(factor.numpy(), max(min(CORES, len(factor) // _ROWS_A_CORE), 1))
    others = [pool().submit(np.matmul, part.T, part) for part in parts[1:]]
    gram = parts[0].T @ parts[0]
    for other in others:
        gram += other.result()
    return torch.from_numpy(gram)


def _cholesky(gram: Tensor, damping: float) -> Tensor | None:
    damped = gram.clone().T  # the same matrix, laid out as LAPACK wants it
    damped.diagonal().add_(damping)
    with torch_threads(CORES if len(gram) > _LARGE else 1):
        lower, failed = torch.linalg.cholesky_ex(damped, out=(damped, damped.new_empty((), dtype=torch.int32)))
    return None if failed else lower
