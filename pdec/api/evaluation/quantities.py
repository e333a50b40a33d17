"""What can be asked of a solution, its fields or expressions in them, as arrays over any number of points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import Tensor

from pdec.api.evaluation.extremes import with_extremes
from pdec.api.evaluation.integrals import Output
from pdec.api.evaluation.numerical_errors import with_errors
from pdec.api.evaluation.reach import Reach, distinct
from pdec.api.problems import build, spec_of
from pdec.api.space import Space
from pdec.output.values import Columns, field_tensors, field_values
from pdec.runtime import Approximation

_CHUNK = 8192  # points at a time: a layer's activations then stay in the cache


@dataclass(frozen=True)
class Quantities:
    space: Space
    axes: tuple[int, ...]  # the coordinates that they depend on
    compute: Callable[[np.ndarray], Columns]
    differentiable: Callable[[Tensor], dict[str, Tensor]]  # the same, with autograd's graph

    def at(self, points: np.ndarray, inside: np.ndarray | None = None) -> Columns:
        """Values at points (N, D), and NaN at those that are not `inside`."""
        columns: Columns = {}
        for start in range(0, max(len(points), 1), _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(points)))
            rows = rows if inside is None else rows[inside[rows]]
            chunk = points[rows] if len(rows) else self.space.middle[None]  # even no rows have names and types
            for name, values in self.compute(chunk - self.space.turns(chunk)).items():
                if name not in columns:
                    columns[name] = np.full(len(points), values.dtype.type(0) * np.nan)  # in both parts, if complex
                columns[name][rows] = values
        return columns


def fields(approximation: Approximation, space: Space) -> Quantities:
    return Quantities(
        space,
        space.axes,
        partial(field_values, approximation),
        partial(field_tensors, approximation),
    )


def expressions(approximation: Approximation, texts: Sequence[str], tolerance: float) -> Quantities:
    """The spec is compiled again, with these expressions as outputs. The tolerance is that of their integrals."""
    trained = approximation.problem
    spec = spec_of(trained, list(dict.fromkeys(texts)))
    problem = with_errors(build(spec, trained.manifest["layout"]), spec, approximation, tolerance)
    task = approximation.task_for(with_extremes(problem, approximation))
    blocks = [block for block in problem.manifest["blocks"] if block["kind"] == "output"]
    outputs = {block["name"]: Output(approximation, task, block["name"], tolerance) for block in blocks}

    @approximation.threads()
    def compute(points: np.ndarray) -> Columns:
        columns: Columns = {}
        for block in blocks:
            own, places = distinct(points, block["free"])
            columns |= {name: column[places] for name, column in outputs[block["name"]].values(own).items()}
        return columns

    @approximation.threads()
    def differentiable(points: Tensor) -> dict[str, Tensor]:
        return {name: values for output in outputs.values() for name, values in output.differentiable(points).items()}

    axes = tuple(sorted({axis for block in blocks for axis in block["free"]}))
    return Quantities(Reach(approximation, problem, blocks), axes, compute, differentiable)


def real_columns(columns: Columns) -> Columns:
    """A complex `h` becomes `re(h)` and `im(h)`."""
    real: Columns = {}
    for name, values in columns.items():
        real |= {f"re({name})": values.real, f"im({name})": values.imag} if np.iscomplexobj(values) else {name: values}
    return real
