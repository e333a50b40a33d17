"""Damped linear least squares through the smaller Gram matrix."""

import torch
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from torch import Tensor


class LeastSquares:
    """Minimises |J x - b|² + damping |x|², by JᵀJ, or by J Jᵀ where rows are fewer than unknowns."""

    def __init__(self, jacobian: Tensor) -> None:
        self.jacobian = jacobian
        self.by_rows = jacobian.shape[0] < jacobian.shape[1]
        self.gram = _gram(jacobian, self.by_rows)
        # Below this, rounding in the Gram matrix outweighs the damping.
        self.least_damping = float(self.gram.diagonal().max()) * torch.finfo(jacobian.dtype).eps

    def factor(self, damping: float) -> float:
        """Factor with this damping, or the least above it that works, and return the one used."""
        self.damping = max(damping, self.least_damping, torch.finfo(self.gram.dtype).tiny)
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


def _gram(jacobian: Tensor, by_rows: bool) -> Tensor:
    """Valid in its lower triangle. On the CPU, BLAS's symmetric product halves the work."""
    if jacobian.device.type != "cpu":
        return jacobian @ jacobian.T if by_rows else jacobian.T @ jacobian
    columns = jacobian.numpy().T
    return torch.from_numpy(get_blas_funcs("syrk", (columns,))(1.0, columns, trans=by_rows, lower=True))


def _cholesky(gram: Tensor, damping: float) -> Tensor | None:
    damped = gram.clone()
    damped.diagonal().add_(damping)
    if gram.device.type != "cpu":
        lower, failed = torch.linalg.cholesky_ex(damped)
        return None if failed else lower
    array = damped.numpy()
    array, failed = get_lapack_funcs("potrf", (array,))(array, lower=True, clean=False, overwrite_a=True)
    return None if failed else torch.from_numpy(array)
