"""Training on one time window: spells of optimizer steps, with a look at fresh points after each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from torch import Tensor

from pdec.runtime import cluster, collocation
from pdec.runtime.assessment import Solved
from pdec.runtime.balance import Balance, rebalanced
from pdec.runtime.first_order import Adam, Lbfgs
from pdec.runtime.gauss_newton import GaussNewton
from pdec.runtime.model import Model
from pdec.runtime.objective import Objective, row_multipliers
from pdec.runtime.records import record
from pdec.runtime.rows import Block, Points, PointSet
from pdec.runtime.scene import Scene
from pdec.runtime.task import Task

Optimizer = GaussNewton | Adam | Lbfgs

_JACOBIAN_ENTRIES = 2**26  # past this, a step sees a random batch of the points
_PROBE_POINTS = 2000
CHUNK = 20_000


@record
@dataclass
class Stage:
    """All that training on a window has reached. What `Bench` holds beside it follows from this."""

    model: Model
    optimizer: Optimizer
    points: dict[str, Points]
    balance: Balance = field(default_factory=Balance)
    level: int = 0  # of quadrature
    boost: float = 1.0  # above 1 while an easier problem is followed down to the real one
    steps: int = 0
    spell: int = 0  # steps since the optimizer's spell began
    rounds: int = 0
    refinements: int = 0
    polishing: bool = False  # the error is small: points are now dense, and spikes of the residual are excused
    refined: bool = False  # the mean residual has met the user's threshold
    trail: list[float] = field(default_factory=list)  # the residual on fresh points, since effort last changed
    misfits: list[float] = field(default_factory=list)  # of the readings, in the last two rounds
    stalls: list[float] = field(default_factory=list)  # the least residual at each stall
    assessed_at: int = 0
    error_per_residual: float = 1.0
    best: Solved | None = None
    best_error: float = math.inf

    @property
    def second_order(self) -> bool:
        return isinstance(self.optimizer, GaussNewton)


@dataclass(frozen=True)
class Fresh:
    """Candidate points of one block, with the size of the scaled residual at each."""

    points: Points
    sizes: Tensor

    @property
    def square(self) -> float:
        return float(self.sizes.square() @ self.points.weights)

    @property
    def mean(self) -> float:
        return float(self.sizes @ self.points.weights)


class Bench:
    """A stage with its terms bound to its points."""

    def __init__(self, task: Task, stage: Stage, previous: Solved | None, scene: Scene | None = None) -> None:
        self.task, self.stage, self.previous = task, stage, previous
        self.scene = scene or Scene(task, stage.model, previous.model if previous else None)
        self._bound: dict[str, tuple[object, int, PointSet]] = {}
        self._objective: Objective | None = None
        self.set_boost(stage.boost)

    @property
    def adaptable(self) -> bool:
        """Whether pdec may reshape the model, and begin again, to suit the problem."""
        return self.stage.model.own and self.task.scaled and self.stage.second_order

    @property
    def row_limit(self) -> int:
        return max(_JACOBIAN_ENTRIES // len(self.stage.model.theta), 1000)

    def set_boost(self, factor: float) -> None:
        self.stage.boost, self._bound, self._objective = factor, {}, None
        self.scene.boost(factor)

    def sets(self) -> list[PointSet]:
        """Every block on all its training points. A block is bound again only when those change."""
        found = []
        for name, block in self.scene.blocks.items():
            source = self.stage.points.get(block.of or name)
            known = self._bound.get(name)
            if known is None or known[0] is not source or known[1] != self.stage.level:
                points = collocation.points_of(self.scene, block, self.stage.points)
                known = self._bound[name] = (source, self.stage.level, self.scene.bind(block, points, self.stage.level))
            found.append(known[2])
        return found

    def objective(self, rng: Callable[[], np.random.Generator], held: bool = False) -> Objective:
        if self._objective is not None and self._objective.held == held:
            return self._objective
        if self.stage.optimizer.batches and self.rows > self.row_limit:
            return Objective(self.batch(self.row_limit, rng()), self.stage.balance.multipliers, held)
        self._objective = Objective(self.sets(), self.stage.balance.multipliers, held)
        return self._objective

    def batch(self, rows: int, rng: np.random.Generator) -> list[PointSet]:
        """Every block, on a random share of its points if there would be more than this many rows."""
        if self.rows <= rows:
            return self.sets()
        share, sets = rows / self.rows, []
        points = {name: collocation.some(points, share, rng) for name, points in self.stage.points.items()}
        for block in self.scene.blocks.values():
            own = collocation.points_of(self.scene, block, points)
            own = collocation.some(own, share, rng) if block.kind == "data" else own
            sets.append(self.scene.bind(block, own, self.stage.level))
        return sets

    def rebalance(self, rng: np.random.Generator) -> None:
        stage, counts = self.stage, {name: len(points) for name, points in self.stage.points.items()}
        stage.balance = rebalanced(self.scene, self.batch(CHUNK, rng), stage.model, counts, stage.balance)
        self._objective = None

    def undamped_step(self, rng: np.random.Generator) -> Tensor:
        rows, system, _ = self.objective(lambda: rng).finite_system(self.stage.model)
        system.factor(1e-10)
        return -system.solve(rows)

    def look(self, rng: np.random.Generator, counts: dict[str, int]) -> dict[str, Fresh]:
        """Residuals at this many new points of each block. Where one is not finite, its size is infinite."""
        found = {}
        for name, count in counts.items():
            points = collocation.drawn(self.scene, name, count, rng, collocation.CROWD * self.task.scaled)
            found[name] = Fresh(points, self.sizes(self.scene.blocks[name], points, self.stage.level))
        return found

    def sizes(self, block: Block, points: Points, level: int) -> Tensor:
        """Each process looks at its share of the points, and all learn the whole, so that RAR picks the same."""
        share, length = cluster.share(len(points)), max(CHUNK * 8 // (self.task.nodes(level) + 7), 1)
        sizes = points.weights.new_zeros(len(points))
        for start in share[::length]:
            span = slice(start, min(start + length, share.stop))
            part = self.scene.bind(block, points.take(span), level)
            sizes[span] = (part.values(self.stage.model) * row_multipliers(part, self.stage.balance.multipliers)).norm(
                dim=0
            )
        return cluster.summed(sizes).nan_to_num(math.inf, math.inf)

    def excused(self, block: Block, points: Points, level: int, strength: float = 1.0) -> Points:
        """The points, with less weight on spikes of an equation's residual once the stage is polishing."""
        if not (self.stage.polishing and block.kind == "equation"):
            return points
        sizes = self.sizes(block, points, level).nan_to_num(0, 0)
        return replace(points, leniency=collocation.leniency(self.scene, points, sizes) ** strength)

    def probe(self, rng: np.random.Generator, count: int = _PROBE_POINTS) -> Points:
        return self.scene.draw(self.scene.everywhere, count, rng, collocation.CROWD)

    def readings(self, block: Block, rng: np.random.Generator) -> Points:
        points = collocation.points_of(self.scene, block, {})
        return collocation.some(points, self.row_limit / len(points), rng)

    @property
    def rows(self) -> int:
        counts = {name: len(points) for name, points in self.stage.points.items()}
        counts |= {name: len(values) for name, (_, values) in self.task.readings.items()}
        share = collocation.gradient_share(self.task)
        blocks = self.scene.blocks.values()
        return round(sum(counts[b.of or b.name] * len(b.terms) * (share if b.of else 1) for b in blocks))
