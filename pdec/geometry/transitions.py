"""Finding where a label changes along many lines at once, and where a function kinks."""

from collections.abc import Callable

import numpy as np

from pdec.geometry.frame import Array
from pdec.geometry.patches import ragged

# The label at (which line, where along it), for arrays of both.
Labeller = Callable[[Array, Array], Array]

_MOST_CHANGES = 256  # a line; more than this is noise, which refining would only multiply
_LEAST_BEND = 0.02
_KINK_PRECISION = 2e-5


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


def kinks(function: Callable[[Array], Array], scan: Array) -> Array:
    """Where a function's slope jumps: those bends on the increasing `scan` that do not flatten as they are enlarged."""
    bends = np.pad(_bends(function(scan), scan), 1)
    sharp = np.flatnonzero((bends[1:-1] >= bends[:-2]) & (bends[1:-1] > bends[2:]) & (bends[1:-1] > _LEAST_BEND))
    low, high = scan[sharp], scan[sharp + 2]
    while (high - low).max(initial=0) > _KINK_PRECISION:
        places = np.linspace(low, high, 9, axis=1)
        bends = _bends(function(places.ravel()).reshape(places.shape), places)
        row = np.flatnonzero(bends.max(axis=1) > _LEAST_BEND)
        column = bends[row].argmax(axis=1)
        low, high = places[row, column], places[row, column + 2]
    return (low + high) / 2


def _bends(values: Array, places: Array) -> Array:
    return abs(np.diff(np.diff(values) / np.diff(places)))
