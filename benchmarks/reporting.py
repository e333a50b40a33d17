"""How errors are measured, and how results are printed and saved."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

RESULTS = Path(__file__).parent / "results"

Row = dict[str, Any]
Table = Callable[[Any], Iterable[Row]]  # measures its rows within a budget; its docstring is the title and the notes


def relative_error(got: ArrayLike, truth: ArrayLike) -> float:
    """The L2 error over the truth's L2 norm, as the literature reports it. NaN counts as infinitely wrong."""
    error = float(np.linalg.norm(np.subtract(got, truth)) / np.linalg.norm(np.asarray(truth)))
    return math.inf if math.isnan(error) else error


def variation_error(got: ArrayLike, truth: ArrayLike) -> float:
    """The L2 error over the truth's variation about its mean, which is what `tolerance` bounds."""
    mean = np.mean(np.asarray(truth))
    return relative_error(np.subtract(got, mean), np.subtract(truth, mean))


def share(outcomes: Iterable[bool]) -> str:
    counted = list(outcomes)
    return f"{sum(counted)} of {len(counted)} ({sum(counted) / len(counted):.0%})"


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3g}" if value == 0 or 0.1 <= abs(value) < 1000 else f"{value:.1e}"
    return str(value).replace("|", r"\|").replace("\n", " ")


def print_table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows as a Markdown table, with a column for every key that any of them has."""
    headings = list(dict.fromkeys(key for row in rows for key in row))
    lines = [headings, ["---"] * len(headings), *([cell(row.get(key)) for key in headings] for row in rows)]
    print(f"\n### {title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees all of the file or none of it, even if the writer is killed or has a twin."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.draft")
    draft.write_bytes(content)
    draft.replace(path)


def save(name: str, results: Any) -> None:
    write_atomically(RESULTS / f"{name}.json", json.dumps(results, indent=1, default=str).encode())
