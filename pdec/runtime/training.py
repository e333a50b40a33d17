"""The training loop: one window after another, then again more tightly if their errors add up to too much."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from pdec.errors import Diagnostic
from pdec.runtime import shaping, starting
from pdec.runtime.approximation import Approximation, with_user_net
from pdec.runtime.assessment import Solved
from pdec.runtime.cores import one_library_thread
from pdec.runtime.lab import X, log
from pdec.runtime.model import Model, Problem
from pdec.runtime.gauss_newton import GaussNewton
from pdec.runtime.plan import round_is_over
from pdec.runtime.records import Tree, from_tree, record, to_tree
from pdec.runtime.review import Review, total_error
from pdec.runtime.stage import Bench, Stage
from pdec.runtime.task import Readings, Task
from pdec.runtime.verdict import Verdict, judge, unexplained_readings
from pdec.runtime.windows import Windows
from pdec.settings import Settings

_AIM = 0.8  # of the tolerance
_HELD_STEPS = 15
_ATTEMPTS = 5
_OPEN_HALVINGS = 5
_HISTORY = 2000
_FIRST_ORDER_REPORTS = 100


@dataclass(frozen=True)
class Outcome:
    approximation: Approximation
    summary: dict[str, Any]
    notes: list[Diagnostic]
    history: list[dict[str, Any]]
    points: np.ndarray
    added: np.ndarray


@dataclass(frozen=True)
class Progress:
    """Where training stands. `outcome()` is the solution so far, and `state()` is all that resuming needs."""

    step: int
    seconds: float
    loss: float
    terms: dict[str, float]
    estimated_error: float | None
    points: int
    weights: int
    inferred: dict[str, float]
    window: tuple[float, ...] | None
    state: Callable[[], Tree] = field(repr=False)
    outcome: Callable[[], Outcome] = field(repr=False)


@record
@dataclass
class Run:
    """Everything that training has reached. Every random draw follows from the seed and `draws`."""

    stages: list[Stage] = field(default_factory=list)  # of this pass; the last is in training
    waiting: list[Stage] = field(default_factory=list)  # from the pass before, to be trained further
    kept: list[Solved] = field(default_factory=list)  # the best complete answer
    kept_ending: str = ""
    step: int = 0
    draws: int = 0
    seconds: float = 0.0
    window_began: float = 0.0  # as a share of the budget
    tightening: float = 1.0
    attempt: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)


def train(
    problem: Problem,
    settings: Settings,
    readings: Readings,
    net: shaping.UserNet | None = None,
    start: Approximation | None = None,
    state: Tree = None,
    observe: Callable[[Progress], bool | None] | None = None,
) -> Outcome:
    with torch.no_grad(), one_library_thread():
        return Trainer(Task(problem, settings, readings), net, start, state).train(observe)


class Trainer:
    def __init__(self, task: Task, net: shaping.UserNet | None, start: Approximation | None, state: Tree) -> None:
        self.task, self.settings, self.net, self.start = task, task.settings, net, start
        self.run: Run = Run() if state is None else from_tree(state, task.device)
        self.began = time.perf_counter() - self.run.seconds
        self.windows = Windows(task, net is None)
        if state is None:
            self._begin(self.windows.first())
        else:
            for stage in self.run.stages:
                stage.model = with_user_net(task.problem, stage.model, net)
                stage.best = stage.best and replace(stage.best, model=replace(stage.best.model, networks=stage.model.networks)) if net else stage.best
            self.bench = Bench(task, self.run.stages[-1], self._previous)

    def train(self, observe: Callable[[Progress], bool | None] | None) -> Outcome:
        ending = None
        while not (ending := ending or self._budget_ending()):
            ending = self._step(observe)
        outcome = self._final_outcome(ending)
        shaping.write_back(self.net, outcome.approximation.models[0])
        return outcome

    def _step(self, observe: Callable[[Progress], bool | None] | None) -> str | None:
        run, stage = self.run, self.bench.stage
        # Held at its guess, an eigenvalue draws the field toward the eigenfunction nearest to it.
        held = bool(self.task.inferred) and not self.task.readings and stage.steps < _HELD_STEPS
        objective = self.bench.objective(self._rng(), held)
        stage.model, loss = stage.optimizer.step(objective, stage.model)
        run.step, stage.steps, stage.spell = run.step + 1, stage.steps + 1, stage.spell + 1
        reports = isinstance(stage.optimizer, GaussNewton) or run.step % _FIRST_ORDER_REPORTS == 1
        over = round_is_over(self.settings, stage)
        if not (reports or over):
            return None
        rows = stage.optimizer.rows if isinstance(stage.optimizer, GaussNewton) else objective.rows(stage.model)
        terms = objective.by_term(rows)
        ending = None
        if over:
            kinds = {block.kind for block, _, _ in terms}
            trained = {kind: sum(size**2 for block, _, size in terms if block.kind == kind) for kind in kinds}
            ending = self._after_round(self._review()(trained, self._may_begin_again))
        progress = self._progress(loss, {term.name: size for _, term, size in terms})
        return "interrupted" if observe and not ending and observe(progress) else ending

    def _after_round(self, ending: str | None) -> str | None:
        run, stage = self.run, self.bench.stage
        window = stage.model.window
        if ending is None and not self._window_out_of_time:
            return None
        shorter = None if run.kept else self.windows.halved(window)
        too_long = ending == "lost" or (ending == "open" and self._may_be_unstable)
        if shorter and too_long:
            log("HALVE", shorter)
            run.stages.pop()
            self._begin(shorter)
            return None
        if stage.best is None or (ending is None and stage.assessed_at < stage.steps):
            self._review().assess()
        if self.windows.after(window, 1) and (ending == "open" or (ending == "stalled" and stage.best_error > 0.1)):
            return ending
        if run.waiting:
            self._continue(run.waiting.pop(0))
        elif following := self.windows.after(window, 2 if stage.steps <= X("easy", 40) and ending == "met" else 1):
            log("NEXT", following)
            self._begin(following)
        else:
            return self._after_pass(ending or "stalled")
        return None

    def _after_pass(self, ending: str) -> str | None:
        """Keep the better answer, then try again with other constants, or with each window held tighter."""
        run, pieces = self.run, self._solved(self.run.stages)
        error, before = total_error(self.task, pieces), self._fault(run.kept) if run.kept else math.inf
        log("PASS", ending, error)
        if self._fault(pieces) <= before:
            run.kept, run.kept_ending = pieces, ending
        unexplained = unexplained_readings(self.task, pieces[-1], error) if self.task.inferred else []
        if len(pieces) == 1 and (ending == "lost" or unexplained) and run.attempt + 1 < _ATTEMPTS:
            if ending != "lost" and math.isclose(self._fault(pieces), before, rel_tol=0.02):
                return run.kept_ending
            run.attempt += 1
            run.stages.pop()
            self._begin(self.windows.first())
            return None
        tolerance = self.settings.tolerance
        if len(pieces) == 1 or error < tolerance or ending == "open" or (tolerance and error > 0.9 * before):
            return run.kept_ending
        run.tightening *= min(0.3, max(0.3 * tolerance / error, 1e-3)) if tolerance else 0.1
        run.stages, run.waiting = [], run.stages
        self._continue(run.waiting.pop(0))
        return None

    def _fault(self, pieces: list[Solved]) -> float:
        """What makes one answer worse than another: its misfit to any readings, or else its error."""
        found = pieces[-1].assessment
        if self.task.readings:
            return math.hypot(found.residual, *(misfit.size for misfit in found.misfits if misfit.kind == "data"))
        return total_error(self.task, pieces)

    def _begin(self, window: list[float] | None) -> None:
        run, rng = self.run, self._rng()
        previous = run.stages[-1].best if run.stages else None
        if previous is None:
            # A derived constraint is shaped to the whole span, and suits a short window badly.
            hard = self.settings.constraints == "auto" and self.windows.share(window) == 1
            model = shaping.new_model(self.task, window, hard, self.net, rng)
        else:
            assert window is not None
            model = shaping.mirrored(self.task, previous.model, window)
        self.bench = starting.new_bench(self.task, model, previous, rng)
        run.stages.append(self.bench.stage)
        run.window_began = self._spent
        if previous is None:
            starting.prepare(self.bench, self.start, run.attempt, rng)
        else:
            starting.make_finite(self.bench, rng)

    def _continue(self, stage: Stage) -> None:
        assert stage.best is not None
        stage = replace(stage, model=stage.best.model, best=None, best_error=math.inf, trail=[], stalls=[], assessed_at=0)
        self.run.stages.append(stage)
        self.run.window_began = self._spent
        self.bench = Bench(self.task, stage, self._previous)
        self.bench.rebalance(self._rng())

    def _review(self) -> Review:
        share = self.windows.share(self.bench.stage.model.window)
        aim = _AIM * self.settings.tolerance
        if share < 1:
            aim = (aim or 1e-4) * max(share, X("waim", 0.1)) * self.run.tightening
        return Review(self.bench, self._solved(self.run.stages[:-1]), aim, self._rng())

    @property
    def _may_begin_again(self) -> bool:
        stage = self.bench.stage
        if not isinstance(stage.optimizer, GaussNewton) or self.net is not None:
            return False
        if self.windows.possible:
            return not self.run.kept and self.windows.halved(stage.model.window) is not None
        return bool(self.settings.tolerance) and self.run.attempt + 1 < _ATTEMPTS

    @property
    def _may_be_unstable(self) -> bool:
        """Errors that grow fast enough look like a freedom, but that goes away on a shorter window."""
        best, in_space = self.bench.stage.best, len(self.task.coordinates) > 1
        unnamed = best is not None and best.assessment.freedom.kind == "other"
        first = len(self.run.stages) == 1
        return unnamed and not (in_space and first and self.windows.share(self.bench.stage.model.window) <= 2**-_OPEN_HALVINGS)

    @property
    def _previous(self) -> Solved | None:
        return self.run.stages[-2].best if len(self.run.stages) > 1 else None

    @property
    def _spent(self) -> float:
        """The share of the budget that is used. A step budget keeps the run independent of the clock."""
        steps = self.settings.steps
        return self.run.step / steps if steps else self._seconds / self.settings.max_seconds

    @property
    def _seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def _window_out_of_time(self) -> bool:
        """Each window leaves time for those after it, so that the whole span is covered."""
        share, began = self.windows.share_of_rest(self.bench.stage.model.window), self.run.window_began
        hopeless = self.bench.stage.best_error > 2e-3 and not self.settings.windows
        return share < 1 and not hopeless and self._spent - began > 0.9 * share * (1 - began)

    def _budget_ending(self) -> str | None:
        if self.settings.steps is not None and self.run.step >= self.settings.steps:
            return "steps"
        return "seconds" if self._seconds >= self.settings.max_seconds else None

    def _rng(self) -> np.random.Generator:
        self.run.draws += 1
        return np.random.default_rng([self.settings.seed, self.run.draws])

    @staticmethod
    def _solved(stages: list[Stage]) -> list[Solved]:
        return [stage.best for stage in stages if stage.best is not None]

    def _progress(self, loss: float, terms: dict[str, float]) -> Progress:
        run, stage = self.run, self.bench.stage
        run.seconds = self._seconds
        values = stage.model.constants(self.task.problem)
        entry: dict[str, Any] = {
            "step": run.step,
            "seconds": run.seconds,
            "loss": loss,
            "terms": terms,
            "estimated_error": stage.best_error if math.isfinite(stage.best_error) else None,
            "points": sum(len(stage.points[block.name]) for block in self.bench.scene.of_kind("equation")),
            "weights": stage.model.weight_count,
            "inferred": {name: float(value) for name, value in values.items()},
            "window": tuple(stage.model.window or ()) if self.windows.share(stage.model.window) < 1 else None,
        }
        run.history = [*(run.history[::2] if len(run.history) >= _HISTORY else run.history), entry]
        return Progress(**entry, state=lambda: to_tree(run), outcome=self._outcome_so_far)

    def _outcome_so_far(self) -> Outcome:
        run = self.run
        models = [piece.model for piece in run.kept or self._solved(run.stages[:-1])]
        verdict = Verdict(False, "training had not ended", None, [])
        return self._outcome(models if run.kept else [*models, self.bench.stage.model], verdict, None)

    def _final_outcome(self, ending: str) -> Outcome:
        run, stage = self.run, self.bench.stage
        if stage.best is None or stage.assessed_at < stage.steps:
            self._review().assess()
        pieces, window = self._solved(run.stages), stage.model.window
        reached = self.windows.far_end(window) if window and self.windows.after(window, 1) else None
        if run.kept and (reached is not None or self._fault(run.kept) <= self._fault(pieces)):
            pieces, reached = run.kept, None
        return self._outcome([piece.model for piece in pieces], judge(self.task, pieces, ending, reached), pieces[-1])

    def _outcome(self, models: list[Model], verdict: Verdict, last: Solved | None) -> Outcome:
        run = self.run
        approximation = Approximation(self.task.problem, models, max(stage.level for stage in run.stages))
        free = last.assessment.freedom.constants if last else []
        deviations = last.assessment.constant_deviations if last else {}
        equations = [block.name for block in self.bench.scene.of_kind("equation")]
        sets = [stage.points[name] for stage in run.stages + run.waiting for name in equations if name in stage.points]
        points = np.concatenate([np.empty((0, len(self.task.coordinates))), *(s.at.cpu().numpy() for s in sets)])
        added = np.concatenate([np.empty(0, int), *(s.added.cpu().numpy() for s in sets)])
        summary = {
            "converged": verdict.converged,
            "reason": verdict.reason,
            "estimated_error": verdict.error,
            "seconds": self._seconds,
            "steps": run.step,
            "inferred": approximation.inferred,
            "inferred_std": {name: None if name in free else deviations.get(name) for name in approximation.inferred},
            "undetermined": free,
            "windows": len(models),
            "weights": max(model.weight_count for model in models),
            "points": len(points),
        }
        return Outcome(approximation, summary, verdict.notes, list(run.history), points, added)
