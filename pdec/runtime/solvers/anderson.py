"""Anderson's acceleration of an iteration x ← x + step(x). For a linear step it is as good as GMRES."""

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.tuning import RIDGE


class Anderson:
    """It remembers at most `most` steps, each of `size` numbers."""

    def __init__(self, size: int, most: int) -> None:
        self._steps, self._ends = np.empty((2, most, size))
        self._gram, self._count, self.most = np.empty((most, most)), 0, most

    def mixed(self, end: Array, step: Array) -> Array:
        """The mean of the steps' ends so far, with the weights that make the same mean of the steps least."""
        last, self._count = self._count, self._count + 1
        self._steps[last], self._ends[last] = step, end
        self._gram[last, : last + 1] = self._gram[: last + 1, last] = self._steps[: last + 1] @ step
        gram = self._gram[: last + 1, : last + 1]
        sizes = np.sqrt(gram.diagonal()) + np.finfo(float).tiny
        ratios = sizes.min() / sizes
        shares = np.linalg.solve(gram / sizes / sizes[:, None] + RIDGE * np.eye(last + 1), ratios) * ratios
        return shares / shares.sum() @ self._ends[: last + 1]
