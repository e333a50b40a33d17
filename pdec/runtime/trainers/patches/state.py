"""All that the training of patches has reached, in a form that can be stored."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.freedom import Freedom
from pdec.runtime.estimation.halts import Halt
from pdec.runtime.estimation.patches.accuracy import Moments
from pdec.runtime.estimation.patches.check import Check
from pdec.runtime.records import Tree, from_tree, record, to_tree
from pdec.runtime.trainers.patches.pieces import Piece, packed, unpacked

_PIECES = ("pieces", "richer", "best", "other")
_RESIDUALS = ("residuals", "richer_residuals")


@record("patch run")
@dataclass
class Run:
    """`pieces` is the solution that is being adapted, and `richer` the one that checks it, as far as each has come.

    `best` is the answer so far, `verified` its check, and `other` the solution that it was compared with. `scales` are
    the fields' variations. `caution` is the factor by which the last check found the indicators too hopeful.
    """

    scales: Array
    pieces: list[Piece] = field(default_factory=list)
    richer: list[Piece] = field(default_factory=list)
    best: list[Piece] = field(default_factory=list)
    other: list[Piece] = field(default_factory=list)
    verified: Check | None = None
    checking: Check | None = None  # of the slabs in `richer`
    promoted: bool = False  # the `pieces` are the richer slabs of the last check
    errors: list[float] = field(default_factory=list)  # of every check
    caution: float = 1.0
    rounds: int = 0
    failures: int = 0  # rounds in a row in which Gauss-Newton found no solution
    gain: float = 0.0  # of the softest mode of the first of the `pieces`
    checked_gain: float = 0.0  # the largest of any check
    growths: int = 0  # checks in a row whose gain was far above both
    sound: bool = False  # the conditions of a steady problem are known to be enough, however large its gain
    precise: bool = False  # that gain is so large that the rows are factorized by QR
    trials: int = 0  # tests of stability that a steady solution may still be given
    remarks: list[str] = field(default_factory=list)  # on other solutions, as `estimation/remarks.py` names them
    freedom: Freedom = field(default_factory=Freedom)  # what was found to be open before any check
    checked_size: int = 0  # the weights at the last check
    length: float = 0.0  # of the next slab
    growth: float = 0.0  # the logarithm of the most that the `pieces` can amplify a disturbance
    known_growth: float = 0.0  # the largest of any finished march
    rate: float = 0.0  # of the fastest growth that only a test with a disturbance has shown
    suspect: bool = False  # some patch could feed or turn a disturbance faster than its slab can follow
    wave: float = 0.0  # the most half waves across a line that can grow, once the patches have been too wide for them
    seen: Moments = field(default_factory=Moments)  # of the slabs in `pieces`
    halt: Halt = field(default_factory=Halt)  # why the steps in time shrank to nothing
    begun: Halt = field(default_factory=Halt)  # blames the last line that set in during the march
    residuals: list[Array] = field(default_factory=list)  # squared, of each of the `pieces`
    richer_residuals: list[Array] = field(default_factory=list)
    width: float = 0.0  # of shocks, as a share of the box; 0 while there is none
    viscosity: Array = field(default_factory=lambda: np.zeros(0))  # for a width of 1

    @property
    def error(self) -> float:
        return self.verified.error if self.verified else math.inf

    def to_tree(self) -> Tree:
        stored: dict[str, Any] = {name: packed(getattr(self, name)) for name in _PIECES}
        stored |= {name: np.array(getattr(self, name)) for name in _RESIDUALS}
        return to_tree(replace(self, **stored))

    @staticmethod
    def from_tree(tree: Tree) -> "Run":
        run = _with_arrays(from_tree(tree))
        lists: dict[str, Any] = {name: list(getattr(run, name)) for name in _RESIDUALS}
        return replace(run, **lists, **{name: unpacked(getattr(run, name)) for name in _PIECES})


def _with_arrays(value: Any) -> Any:
    """Records are read with tensors, and the patches are trained with arrays."""
    if hasattr(value, "__dataclass_fields__"):
        return replace(value, **{entry.name: _with_arrays(getattr(value, entry.name)) for entry in fields(value)})
    return np.asarray(value) if hasattr(value, "numpy") else value
