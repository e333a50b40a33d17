"""A trained solution's fields and blocks at given points."""

from typing import Any

import numpy as np
import torch

from pdec.output.mapping import Mapping, is_mapped
from pdec.runtime import Approximation

Columns = dict[str, np.ndarray]


def coordinates_of(problem: Any, span: tuple[float, float] | None) -> list[dict[str, Any]]:
    """A problem's coordinates, with time cut down to the span that was solved."""
    return [
        entry | {"low": span[0], "high": span[1]} if span and entry["kind"] == "time" else entry
        for entry in problem.manifest["coordinates"]
    ]


def solved_rows(approximation: Approximation, points: np.ndarray) -> np.ndarray:
    """Which points of the domain lie at a time that was solved."""
    if approximation.span is None:
        return np.full(len(points), True)
    times = points[:, [entry["kind"] for entry in approximation.problem.manifest["coordinates"]].index("time")]
    return (approximation.span[0] <= times) & (times <= approximation.span[1])


@torch.no_grad()
def field_values(approximation: Approximation, points: np.ndarray) -> Columns:
    return _arrays(field_tensors(approximation, as_points(approximation, points)))


def field_tensors(approximation: Approximation, points: torch.Tensor) -> dict[str, torch.Tensor]:
    """On a reference domain, what is trained may be only a part of a field."""
    with approximation.threads():
        trained, problem = approximation(points), approximation.problem
        if is_mapped(problem):
            trained = Mapping(problem, approximation).whole(points, trained)
    return by_field(approximation, trained)


def block_values(
    approximation: Approximation, block: str, points: np.ndarray, problem: Any = None, normals: np.ndarray | None = None
) -> Columns:
    """A block of the solution's own problem, or of that `problem` compiled again with outputs."""
    directions = None if normals is None else as_points(approximation, normals)
    return _arrays(approximation.evaluate(block, as_points(approximation, points), directions, problem=problem))


def as_points(approximation: Approximation, points: Any) -> torch.Tensor:
    """A tensor of the solution's type, on its device."""
    weight = next(approximation.parameters())
    return torch.as_tensor(points, dtype=weight.dtype, device=weight.device)


def by_field(approximation: Approximation, values: torch.Tensor) -> dict[str, torch.Tensor]:
    """Split the last axis. A real field stays real beside a complex one."""
    columns = zip(approximation.problem.manifest["fields"], values.unbind(-1), strict=True)
    return {field["name"]: column if field.get("complex") else column.real for field, column in columns}


def _arrays(tensors: dict[str, torch.Tensor]) -> Columns:
    return {name: values.numpy(force=True) for name, values in tensors.items()}
