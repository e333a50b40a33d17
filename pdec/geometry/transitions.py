"""Finding where a label changes along many lines at once."""

from collections.abc import Callable

import numpy as np

from pdec.geometry.frame import Array
from pdec.geometry.patches import ragged

# The label at (which line, where along it), for arrays of both.
Labeller = Callable[[Array, Array], Array]

_MOST_CHANGES = 256  # a line; more than this is noise, which refining would only multiply


def transitions(label: Labeller, lines: int, scan: Array, precision: float, splits: int) -> Array:
    """Where each line's label changes: (lines, K), padded with NaN.

    Changes between two neighbours of the increasing `scan` are found only if their labels differ.
    """
    line, places = np.arange(lines), np.tile(scan, (lines, 1))
    while True:
        labels = label(np.repeat(line, places.shape[1]), places.ravel()).reshape(places.shape)
        row, column = np.nonzero(labels[:, 1:] != labels[:, :-1])
        line, low, high = line[row], places[row, column], places[row, column + 1]
        if (high - low).max(initial=0) <= precision or len(line) > _MOST_CHANGES * lines:
            return ragged(line, (low + high) / 2, lines)
        places = np.linspace(low, high, splits + 1, axis=1)
