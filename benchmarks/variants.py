"""A spec of the gallery, compiled with further lines or with other readings."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pdec
from benchmarks.classical import Array
from benchmarks.problems import SPECS
from pdec.tables import write_table


@contextmanager
def variant(name: str, lines: str = "", readings: Mapping[str, Array] | None = None) -> Iterator[Any]:
    """The problem can be trained within the `with` block, for as long as its table exists."""
    text = f"{(SPECS / f'{name}.pde').read_text('utf-8')}\n{lines}\n"
    if readings is None:
        yield pdec.compile(text, name=name, folder=SPECS)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_table(readings, Path(folder) / "readings.csv")
        yield pdec.compile(re.sub(r'(?m)^data\s+"[^"]*"', 'data "readings.csv"', text), name=name, folder=folder)
