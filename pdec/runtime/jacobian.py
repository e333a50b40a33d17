"""A Jacobian whose rows are dealt out among processes, and its products on all their cores."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from pdec.runtime import cluster
from pdec.runtime.cores import CORES, each

_GRAM_ENTRIES, _PRODUCT_ENTRIES = 150_000, 500_000  # that make a thread worth its while


@dataclass(frozen=True)
class Jacobian:
    """This process holds the rows `own`, which stand at `places` among `count`. Products are of all the rows."""

    own: Tensor
    places: Tensor | slice
    count: int

    @staticmethod
    def dealt(whole: Tensor) -> "Jacobian":
        share = cluster.share(len(whole))
        places = slice(share.start, share.stop)
        return Jacobian(whole[places], places, len(whole))

    @property
    def is_wide(self) -> bool:
        return self.count < self.own.shape[1]

    def whole(self) -> Tensor:
        return cluster.assembled(self.own, self.places, self.count)

    def times(self, columns: Tensor) -> Tensor:
        parts = each(lambda slab: slab @ columns, self._slabs(self.own, _PRODUCT_ENTRIES))
        return cluster.assembled(torch.cat(parts), self.places, self.count)

    def transposed_times(self, columns: Tensor) -> Tensor:
        pairs = zip(*(self._slabs(whole, _PRODUCT_ENTRIES) for whole in (self.own, columns[self.places])), strict=True)
        return cluster.summed(reduce(Tensor.add_, each(lambda pair: pair[0].T @ pair[1], list(pairs))))

    def column_squares(self) -> Tensor:
        parts = each(lambda slab: slab.norm(dim=0).square(), self._slabs(self.own, _PRODUCT_ENTRIES))
        return cluster.summed(reduce(Tensor.add_, parts))

    def gram(self, factors: Tensor | None = None) -> Tensor:
        """JᵀJ, after each row is multiplied by its factor."""
        slabs = self._slabs(self.own if factors is None else self.own * factors[self.places, None], _GRAM_ENTRIES)
        return cluster.summed(reduce(Tensor.add_, each(_gram, slabs)))

    def _slabs(self, rows: Tensor, least: int) -> tuple[Tensor, ...]:
        return rows.tensor_split(max(min(CORES, self.own.numel() // least), 1) if rows.is_cpu else 1)


def _gram(slab: Tensor) -> Tensor:
    """On the CPU, NumPy sees the symmetry and does half of PyTorch's work."""
    if not slab.is_cpu:
        return slab.T @ slab
    with np.errstate(all="ignore"):
        return torch.from_numpy(slab.numpy().T @ slab.numpy())
