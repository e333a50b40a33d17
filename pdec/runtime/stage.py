"""Training on one time window: spells of optimizer steps, with a look at fresh points after each."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from pdec.runtime import balance, collocation
from pdec.runtime.assessment import Solved, assess
from pdec.runtime.balance import Trust
from pdec.runtime.first_order import Adam, Lbfgs
from pdec.runtime.gauss_newton import GaussNewton
from pdec.runtime.lab import X
from pdec.runtime.least_squares import LeastSquares
from pdec.runtime.model import Model
from pdec.runtime.objective import Objective, row_multipliers, term_key
from pdec.runtime.records import record
from pdec.runtime.rows import Block, Points, PointSet
from pdec.runtime.scene import SAMPLED, SMOOTHNESS_ORDER, Scene
from pdec.runtime.task import Task

Optimizer = GaussNewton | Adam | Lbfgs

_JACOBIAN_ENTRIES = 2**26  # past this, a step sees a random batch of the points
_MOST_FRESH = 3  # new points in an assessment, over the training points
_PROBE_POINTS = 2000
_CHUNK = 20_000


@record
@dataclass
class Stage:
    """All that training on a window has reached. What `Bench` holds beside it follows from this."""

    model: Model
    optimizer: Optimizer
    points: dict[str, Points]
    multipliers: dict[str, Tensor] = field(default_factory=dict)
    anchors: list[str] = field(default_factory=list)
    trust: Trust = field(default_factory=Trust)
    level: int = 0  # of quadrature
    boost: float = 1.0  # above 1 while an easier problem is followed down to the real one
    steps: int = 0
    spell: int = 0  # steps since the optimizer's spell began
    rounds: int = 0
    refinements: int = 0
    trail: list[float] = field(default_factory=list)  # the residual on fresh points, since effort last changed
    readings_trail: list[float] = field(default_factory=list)
    stalls: list[float] = field(default_factory=list)  # the least error at each stall
    assessed_at: int = 0
    error_per_residual: float = 1.0
    best: Solved | None = None
    best_error: float = math.inf


@dataclass(frozen=True)
class Fresh:
    """Candidate points of one block, with the size of the scaled residual at each."""

    points: Points
    sizes: Tensor

    @property
    def square(self) -> float:
        return float(self.sizes.square() @ self.points.weights)


class Bench:
    """A stage with its terms bound to its points."""

    def __init__(self, task: Task, stage: Stage, previous: Solved | None, scene: Scene | None = None) -> None:
        self.task, self.stage, self.previous = task, stage, previous
        self.scene = scene or Scene(task, stage.model, previous.model if previous else None)
        self._bound: dict[str, tuple[object, int, PointSet]] = {}
        self._objective: Objective | None = None
        self.set_boost(stage.boost)

    def set_boost(self, factor: float) -> None:
        self.stage.boost, self._bound, self._objective = factor, {}, None
        self.scene.boost(factor)

    def sets(self) -> list[PointSet]:
        found = []
        for name, block in self.scene.blocks.items():
            source = self.stage.points.get(block.of or name)
            known = self._bound.get(name)
            if known is None or known[0] is not source or known[1] != self.stage.level:
                points = collocation.points_of(self.scene, block, self.stage.points)
                known = self._bound[name] = (source, self.stage.level, self.scene.bind(block, points, self.stage.level))
            found.append(known[2])
        return found

    def objective(self, rng: np.random.Generator, held: bool = False) -> Objective:
        counts = {name: len(self.stage.points.get(block.of or name, ())) for name, block in self.scene.blocks.items()}
        rows = sum(counts[name] * len(block.terms) for name, block in self.scene.blocks.items())
        if (share := self._row_limit / max(rows, 1)) < 1 and self.stage.optimizer.batches:
            return Objective(self.batch(share, rng), self.stage.multipliers, held)
        if self._objective is None or self._objective.held != held:
            self._objective = Objective(self.sets(), self.stage.multipliers, held)
        return self._objective

    def rebalance(self, rng: np.random.Generator) -> None:
        stage = self.stage
        share = _CHUNK / max((len(points) for points in stage.points.values()), default=1)
        sizes = balance.measure(self.scene, self.sets() if share >= 1 else self.batch(share, rng), stage.model)
        counts = {name: len(points) for name, points in stage.points.items()}
        stage.multipliers = balance.multipliers(self.scene, sizes, counts, stage.trust)
        terms = [(block, term_key(block, term)) for block in self.scene.blocks.values() for term in block.terms]
        stage.anchors = [key for block, key in terms if self.task.scaled and balance.anchors(self.scene, block, sizes[key])]
        self._objective = None

    def undamped_step(self, rng: np.random.Generator) -> Tensor:
        rows, jacobian = self.objective(rng).linearize(self.stage.model)
        system = LeastSquares(jacobian.nan_to_num_(0, 0, 0))
        system.factor(1e-10)
        return -system.solve(rows.nan_to_num(0, 0, 0))

    def look(self, rng: np.random.Generator, counts: dict[str, int]) -> dict[str, Fresh]:
        """Residuals at this many new points of each block. Where one is not finite, its size is infinite."""
        found = {}
        for name, count in counts.items():
            points = self.scene.draw(self.scene.regions[name], count, rng, collocation.CROWD * self.task.scaled)
            found[name] = Fresh(points, self.sizes(self.scene.blocks[name], points, self.stage.level))
        return found

    def sizes(self, block: Block, points: Points, level: int) -> Tensor:
        nodes = max((len(rule["weights"]) for rule in self.task.rules(level).values()), default=1)
        sizes = []
        for index in torch.arange(len(points), device=self.task.device).split(max(_CHUNK * 8 // (nodes + 7), 1)):
            part = self.scene.bind(block, points.take(index), level)
            rows = part.values(self.stage.model) * row_multipliers(part, self.stage.multipliers)
            sizes.append(rows.square().sum(0).sqrt())
        return torch.cat(sizes).nan_to_num(math.inf, math.inf)

    def probe(self, rng: np.random.Generator, count: int = _PROBE_POINTS) -> Points:
        return self.scene.draw(self.scene.everywhere, count, rng, collocation.CROWD)

    def solved(self, rng: np.random.Generator) -> Solved:
        """Assess the model on new points, drawn more densely where its residual is large.

        The training points join them, since refinement has put those in fronts too thin for a new sample to resolve.
        """
        stage, scene = self.stage, self.scene
        blocks = scene.of_kind(*SAMPLED, "handover", "smoothness")
        rows = {b.name: max(len(stage.points[b.name]), collocation.usual_count(scene, b)) * len(b.terms) for b in blocks}
        wanted = min(max(X("erows", 3) * len(stage.model.theta), sum(rows.values())), self._row_limit / 2)
        growth = min(wanted / max(sum(rows.values()), 1), _MOST_FRESH)
        counts = {block.name: math.ceil(growth * rows[block.name] / len(block.terms)) for block in blocks}
        sets = [scene.bind(block, self._readings(block, rng), stage.level + 1) for block in scene.of_kind("data")]
        for name, fresh in self.look(rng, {name: 3 * count for name, count in counts.items()}).items():
            points = fresh.points
            if dimension := scene.regions[name].dimension:
                points = collocation.redrawn(points, fresh.sizes.nan_to_num(0, 0), counts[name], rng)
                points = collocation.joined(scene, dimension, points, self._trained(name, counts[name], rng))
            # Another measure of smoothness gives another unknown function, unless the readings really fix it.
            block = scene.smoothness(SMOOTHNESS_ORDER - 1) if name == "(smoothness)" else scene.blocks[name]
            sets.append(scene.bind(block, points, stage.level + 1))
        probe = self.probe(rng)
        for block in scene.of_kind("equation")[:1]:
            if (dimension := scene.regions[block.name].dimension) == len(self.task.coordinates):
                probe = collocation.joined(scene, dimension, probe, self._trained(block.name, len(probe), rng))
        arguments = (stage.multipliers, set(stage.anchors), stage.trust.readings, probe, self.previous)
        return Solved(stage.model, assess(scene, stage.model, sets, *arguments))

    @property
    def _row_limit(self) -> int:
        return max(_JACOBIAN_ENTRIES // len(self.stage.model.theta), 1000)

    def _trained(self, name: str, count: int, rng: np.random.Generator) -> Points:
        return _some(self.stage.points[name], count / len(self.stage.points[name]), rng)

    def _readings(self, block: Block, rng: np.random.Generator) -> Points:
        points = collocation.points_of(self.scene, block, {})
        return _some(points, self._row_limit / len(points), rng)

    def batch(self, share: float, rng: np.random.Generator) -> list[PointSet]:
        points = {name: _some(points, share, rng) for name, points in self.stage.points.items()}
        sets = []
        for block in self.scene.blocks.values():
            own = self._readings(block, rng) if block.kind == "data" else collocation.points_of(self.scene, block, points)
            sets.append(self.scene.bind(block, own, self.stage.level))
        return sets


def _some(points: Points, share: float, rng: np.random.Generator) -> Points:
    count = max(math.ceil(share * len(points)), 200)
    if count >= len(points):
        return points
    return points.take(torch.as_tensor(rng.choice(len(points), count, replace=False), device=points.at.device))
