"""What a solution is made of, whatever the kind of network. Outside the runtime, nothing else is known of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from pdec.runtime.backend.threads import is_large, torch_threads
from pdec.runtime.module import Problem, derivatives, manifest_of
from pdec.runtime.records import Tree, to_tree
from pdec.runtime.task import Rules, Task, UserNet
from pdec.runtime.tuning import CHUNK
from pdec.settings import Settings


class Boxes(NamedTuple):
    """The patches of some fields. Corners are (patches, coordinates), as shares of the spec's ranges."""

    fields: list[int]
    low: np.ndarray
    high: np.ndarray


class Comparison(NamedTuple):
    """What a solution's error is read from. `base` is the solution itself, and both are in double precision on the CPU.

    The error of anything that is computed from `base` is `factor` times its difference to the same from `other`.
    """

    base: "Approximation"
    other: "Approximation"
    factor: float

    def errors(self, solution: "Approximation", quantity: Callable[["Approximation"], np.ndarray]) -> np.ndarray:
        """The size of a quantity's error, with what rounding adds in the solution's own precision."""
        exact = quantity(self.base)
        rounding = 0 if next(solution.parameters()).dtype == torch.float64 else abs(quantity(solution) - exact)
        return np.asarray(self.factor * abs(quantity(self.other) - exact) + rounding)


class Approximation(nn.Module, ABC):
    """Maps points `(N, coordinates)` to `(N, fields)`, differentiably. Its first parameter gives its dtype and device.

    `level` is the quadrature that its integrals were trained with.
    """

    network: ClassVar[str]  # the value of the setting that gives this kind

    def __init__(self, problem: Problem, level: int = 0) -> None:
        super().__init__()
        self.level = level
        self.comparison: Comparison | None = None
        self._problem = (problem,)  # in a tuple, so that its own parameters are not taken for the solution's

    @property
    def problem(self) -> Problem:
        return self._problem[0]

    @property
    def inferred(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.constants().items()}

    @property
    def span(self) -> tuple[float, float] | None:
        """The earliest and latest time that were solved, if a march stopped short. Other times get no values."""
        times = [(entry.low, entry.high) for entry in manifest_of(self.problem).coordinates if entry.kind == "time"]
        covered = self.covered_times()
        return covered if covered and [covered] != times else None

    @abstractmethod
    def covered_times(self) -> tuple[float, float] | None:
        """From the start of the earliest window or slab to the end of the latest; None if time is not cut up."""

    @abstractmethod
    def constants(self) -> dict[str, Tensor]:
        """The inferred constants, in the spec's units."""

    def unknowns(self) -> dict[str, Any]:
        """What a block is given as `inferred`: the constants, and any unknown functions."""
        return self.constants()

    @abstractmethod
    def forward(self, points: Tensor) -> Tensor: ...

    def unrounded(self) -> "Approximation":
        """The same solution in double precision."""
        if next(self.parameters()).dtype == torch.float64:
            return self
        return self.comparison.base if self.comparison else deepcopy(self, {id(self.problem): self.problem}).double()

    def patches(self) -> list[Boxes]:
        """None for a single network."""
        return []

    @contextmanager
    def threads(self) -> Iterator[None]:
        """For evaluating it. Small operations gain little from threads, and wait long for one whose core is busy."""
        with nullcontext() if is_large(self.weights_at_a_point()) else torch_threads(1):
            yield

    def weights_at_a_point(self) -> int:
        return sum(own.numel() for own in self.parameters())

    def traceable(self, points: Tensor) -> Tensor:
        """The same as `forward`, with no size or branch that depends on the points' values, as ONNX needs."""
        return self.forward(points)

    def evaluate(
        self, name: str, points: Tensor, normals: Tensor | None = None, problem: Problem | None = None
    ) -> dict[str, Tensor]:
        """A block's terms. `problem` may be the same spec compiled with more outputs."""
        problem = self.problem if problem is None else problem
        rules = self.rules(problem)
        size = max(CHUNK // max((len(rule["weights"]) for rule in rules.values()), default=1), 1)
        with torch.no_grad(), self.threads():
            parts = [
                self.terms(problem, name, points[index], None if normals is None else normals[index], rules)
                for index in torch.arange(len(points), device=points.device).split(size)
            ]
        return {term: torch.cat([part[term] for part in parts]) for term in parts[0]}

    def terms(
        self, problem: Problem, name: str, points: Tensor, normals: Tensor | None, rules: Rules
    ) -> dict[str, Tensor]:
        """`evaluate` for one chunk of points, by autograd. A kind of network may know a faster way."""
        given = {"normals": normals, "inferred": self.unknowns(), "quadrature": rules}
        with torch.enable_grad():
            found = problem.blocks[name](derivatives(problem.Derivatives, self, points, **given))
        return {term: values.detach() for term, values in found.items()}

    def state(self) -> Tree:
        """Plain data and arrays, from which `pdec.runtime.restore` makes the same solution."""
        own = {"network": self.network, "level": self.level, **self.stored()}
        if self.comparison:
            base, other, factor = self.comparison
            own["comparison"] = {"other": other.state(), "factor": factor}
            if next(self.parameters()).dtype != torch.float64:
                own["comparison"]["base"] = base.state()
        return to_tree(own)

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """The records, tensors and plain data that this kind adds to its state."""

    @classmethod
    @abstractmethod
    def from_stored(cls, problem: Problem, stored: Mapping[str, Any], net: UserNet | None) -> Self:
        """The inverse of `stored`, whose entries come with `level`."""

    def rules(self, problem: Problem) -> Rules:
        """The quadrature for evaluating a problem's integrals."""
        if not (manifest_of(problem).quadrature or manifest_of(problem).interval):
            return {}
        return self.task_for(problem).rules(self.evaluation_level)

    @property
    def evaluation_level(self) -> int:
        return max(self.level + 1, 2)

    def task_for(self, problem: Problem) -> Task:
        """In this solution's dtype and on its device."""
        weight = next(self.parameters())
        return Task(problem, Settings(dtype=str(weight.dtype).removeprefix("torch."), device=str(weight.device)), {})
