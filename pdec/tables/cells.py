"""The numbers in cells of text, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

_EMPTY = frozenset(["", "-", "--", "nan", "na", "n/a", "#n/a", "null", "none"])
_TYPOGRAPHY = str.maketrans("−–—\u00a0\u202f\u2009’－＋．，", "---   '-+.,")

_EXPONENT = r"(?:[eEdD][+-]?\d+)?"  # Fortran writes D
_PLAIN = re.compile(rf"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+){_EXPONENT}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[ ',.])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # a fraction, or thousands
_RESPELL = str.maketrans(",dD", ".ee")


class BadCell(ValueError):
    """Why a cell is not a number, and what to do about it."""

    def __init__(self, row: int, problem: str, hint: str) -> None:
        self.row, self.problem, self.hint = row, problem, hint


def is_number(cell: str) -> bool:
    text = _tidied(cell)
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def is_empty(cell: str) -> bool:
    return _tidied(cell).lower() in _EMPTY


def decimal_mark(cells: Sequence[str]) -> str:
    """A comma if some number must have a decimal comma and none must have a point; otherwise a point."""
    return "," if _proves(",", cells) and not _proves(".", cells) else "."


def numbers(cells: Sequence[str], mark: str) -> np.ndarray:
    """The cells' values, NaN for an empty one. `mark` settles what 1,234 and 1.234 can mean."""
    whole = "".join(cells)
    if not any(character in whole for character in ("_", "." if mark == "," else ",")):
        with suppress(ValueError):  # the usual case, in which every cell is a plain number, is worth a short cut
            return np.array([cell.replace(",", ".") or "nan" for cell in cells], dtype=float)
    return np.array([_number(row, cell, mark) for row, cell in enumerate(cells)], dtype=float)


def _number(row: int, cell: str, mark: str) -> float:
    text = _tidied(cell)
    if (doubtful := _DOUBTFUL.fullmatch(text)) and doubtful[1] != mark:
        fraction, thousands = (text.replace(doubtful[1], new) for new in (mark, ""))
        raise BadCell(row, "could be a fraction or thousands", f"write {fraction} or {thousands}")
    if _PLAIN.fullmatch(text):
        return float(text.translate(_RESPELL))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped["mark"], "").translate(_RESPELL))
    if is_empty(text):
        return math.nan
    raise BadCell(row, "is not a number", "correct it, leave the cell empty, or start the row with # to leave it out")


def _proves(mark: str, cells: Sequence[str]) -> bool:
    """Whether some cell is a number in which this can only be the decimal mark."""
    marked = (_tidied(cell) for cell in cells if mark in cell)
    return any(is_number(text) and not _groups_by(mark, text) for text in marked)


def _groups_by(mark: str, text: str) -> bool:
    grouped = _GROUPED.fullmatch(text)
    return grouped is not None and grouped["mark"] == mark


def _tidied(cell: str) -> str:
    return (cell if cell.isascii() else cell.translate(_TYPOGRAPHY)).strip()
