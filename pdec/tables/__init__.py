"""Tables of numbers as people save them. Nothing is dropped or guessed: what is unclear is an error at its row."""

from collections.abc import Collection
from pathlib import Path

from pdec.errors import InputError, Span
from pdec.tables.arrays import read_arrays
from pdec.tables.table import MAX_BYTES, DataTable, too_large
from pdec.tables.text import read_text
from pdec.tables.writing import write_table

__all__ = ["DataTable", "read_table", "write_table"]

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_table(path: str | Path, wanted: Collection[str], span: Span | None = None) -> DataTable:
    """Read a table whose header holds some of the `wanted` headings. `span` is where the user named the file."""
    name, suffix = str(path), Path(path).suffix.lower()
    if suffix in _SPREADSHEETS:
        raise InputError(f"{name} is a spreadsheet, not a table", span, "save it as CSV UTF-8")
    content = _content(name, span)
    table = (read_arrays if suffix == ".npz" else read_text)(name, content, frozenset(wanted), span)
    if not len(table):
        raise InputError(f"{name} has headings but no rows", span)
    return table


def _content(name: str, span: Span | None) -> bytes:
    try:
        with open(name, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"cannot find the file {name}", span) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', error)}", span) from None
    if len(content) > MAX_BYTES:
        raise too_large(name, span)
    return content
