"""What every table offers, whichever kind of file it came from."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

import numpy as np

from pdec.errors import InputError, Span

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000


class DataTable(ABC):
    """Columns under headings. A column is converted only when it is asked for, so the others may hold anything."""

    def __init__(self, headings: Sequence[str], wanted: Collection[str], header: Span | None) -> None:
        self.headings = tuple(headings)
        self._wanted = wanted
        self._header = header

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def span(self, row: int) -> Span:
        """Where in the file a row is; rows count from 0."""

    @abstractmethod
    def _numbers(self, index: int) -> np.ndarray: ...

    def find(self, name: str) -> str | None:
        """The heading that is this name, or else the only one that is but for case and spaces.

        A heading that could as well be another wanted name is not taken: `T` is not `t` where both are wanted.
        """
        if name in self.headings:
            return name
        key = loosely(name)
        alike = {heading for heading in self.headings if loosely(heading) == key and heading not in self._wanted}
        rivals = [other for other in self._wanted if loosely(other) == key and other not in (name, *self.headings)]
        return alike.pop() if len(alike) == 1 and not rivals else None

    def column(self, heading: str) -> np.ndarray:
        """The numbers under a heading, with NaN where a cell is empty."""
        found = self.find(heading)
        if found is None:
            hint = f"the headings are {listed(self.headings)}"
            raise InputError(f"the table has no column {heading!r}", self._header, hint)
        if self.headings.count(found) > 1:
            raise InputError(f"more than one column is headed {found!r}", self._header, "rename all but one")
        numbers = self._numbers(self.headings.index(found))
        if np.isinf(numbers).any():
            raise InputError(f"the value of {found!r} is infinite", self.span(int(np.isinf(numbers).argmax())))
        return numbers


def loosely(heading: str) -> str:
    """A heading without regard to case, spacing or how its accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", heading).casefold().split())


def listed(names: Collection[str], most: int = 8) -> str:
    return ", ".join(repr(name[:40]) for name in list(names)[:most]) + (", ..." if len(names) > most else "")


def expected(wanted: Collection[str]) -> str:
    return listed(sorted(wanted, key=lambda name: (len(name), name)))


def too_large(name: str, span: Span | None) -> InputError:
    limit = f"{MAX_BYTES // 10**6} MB or {MAX_CELLS:,} cells"
    return InputError(f"{name} is too large: the limit for a table is {limit}", span, "keep fewer rows or columns")
