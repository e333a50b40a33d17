"""What happens between two rounds: judge the model on fresh points, and spend more effort where it has stalled."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pdec.runtime import collocation, shaping
from pdec.runtime.assessment import Solved, relative_errors
from pdec.runtime.lab import X, log
from pdec.runtime.networks import Perceptron
from pdec.runtime.gauss_newton import GaussNewton
from pdec.runtime.scene import SAMPLED
from pdec.runtime.stage import Bench, Fresh
from pdec.runtime.task import Task

Ending = Literal["met", "open", "lost", "stalled", "limited", "finished"]

_FIRST_ASSESSMENT = X("firsta", 40)
_PATIENCE = X("patience", 5)  # rounds in which the residual must fall...
_PROGRESS = X("progress", 0.6)  # ...to this share
_GROWTH = X("growth", 1.35)
_MOST_WEIGHTS = X("most", 6000)
_LOST_STEPS, _LOST_ERROR = X("loststeps", 60), X("lost", 0.1)
_STALLED_ERROR = X("stallerr", 5e-3)
_FUTILE = (2, 0.9), (3, 0.7)  # so many stalls on, the residual is still this share of what it was
_EASED_RESIDUAL = 0.02
_LEAST_TRUST, _LEAST_SMOOTHNESS = 1e-3, 1e-7
_MOST_LEVEL = 4


class Review:
    """One look at a stage. `earlier` are the windows before it, and `aim` is the error at which it is done."""

    def __init__(self, bench: Bench, earlier: list[Solved], aim: float, rng: np.random.Generator) -> None:
        self.bench, self.earlier, self.aim, self.rng = bench, earlier, aim, rng
        self.task, self.stage, self.scene = bench.task, bench.stage, bench.scene
        self.settings = self.task.settings
        self.second_order = isinstance(self.stage.optimizer, GaussNewton)
        self.own_networks = all(isinstance(network, Perceptron) for network in self.stage.model.networks)

    def __call__(self, trained: dict[str, float], may_give_up: bool) -> Ending | None:
        """`trained` is each kind of term's mean square on the training points. A lost stage is one to begin again."""
        stage = self.stage
        stage.rounds += 1
        if not (self.second_order or self.aim or self._refining):
            return "finished" if self.settings.optimizer == "adam_lbfgs" else None
        fresh = self.bench.look(self.rng, self._candidates())
        residual = math.sqrt(sum(part.square for part in fresh.values()))
        fitted = math.sqrt(sum(trained.get(kind, 0.0) for kind in (*SAMPLED, "handover")))
        stage.trail = [*stage.trail, residual if fresh else trained.get("data", 0.0) ** 0.5]
        eased = self._lower_boost(residual) or self._weigh_readings(trained)
        stalled = self.second_order and not eased and self._stalled
        log(f"{stage.steps:4d} P={len(stage.model.theta)} N={[len(p) for p in stage.points.values()]} fresh={residual:.2e} train={fitted:.2e} lam={getattr(stage.optimizer, 'damping', 0):.1e} scales={[f'{s:.2g}' for s in stage.model.scales.tolist()]} data={trained.get('data', 0) ** 0.5:.2e} {stage.trust if 'data' in trained else ''} {[f'{float(v):.5g}' for v in stage.model.constants(self.scene.problem).values()]}")
        due = stage.boost == 1 and (stalled or self._assessment_due(residual, may_give_up and self.scene.window is not None))
        if due and (ending := self._judge(stalled, eased, may_give_up)):
            return ending
        if self.task.scaled and self.second_order and self.own_networks:
            self._rescale()
        grew = stalled and self._grow(fresh)
        if stalled:
            stage.trail = []
        self._refine(fresh, residual / (fitted or math.inf), grew)
        self._sharpen_quadrature(residual)
        for block in self.scene.of_kind("smoothness"):  # on fixed points, the function could bend sharply between them
            count = 2 * collocation.usual_count(self.scene, block)
            stage.points = stage.points | {block.name: self.bench.probe(self.rng, count)}
        self.bench.rebalance(self.rng)
        return None

    def assess(self) -> tuple[Solved, float]:
        stage = self.stage
        if stage.boost > 1:
            self.bench.set_boost(1)
            self.bench.rebalance(self.rng)
        solved = self.bench.solved(self.rng)
        error = own_error(self.task, [*self.earlier, solved])
        stage.assessed_at = stage.steps
        if 0 < solved.assessment.residual < math.inf and error < math.inf:
            stage.error_per_residual = error / solved.assessment.residual
        # Where readings are being weighed, an earlier estimate is of another problem.
        if stage.best is None or error < stage.best_error or self.task.readings:
            stage.best, stage.best_error = solved, error
        log(f"   assess {error:.2e} unrep {solved.assessment.unrepresented:.1e} res {solved.assessment.residual:.1e} true {getattr(Review, 'truth', lambda *a: 0)(self.scene, stage.model):.2e} free {solved.assessment.freedom or ''}")
        return solved, error

    def _assessment_due(self, residual: float, may_give_up: bool) -> bool:
        steps, last = self.stage.steps, self.stage.assessed_at
        if not self.second_order:
            return self.aim > 0
        expected = residual * self.stage.error_per_residual
        hopeful = expected < self.aim * (1.0 if last else 10.0)
        return hopeful or steps >= max(2 * last, _FIRST_ASSESSMENT) or (may_give_up and last < _LOST_STEPS <= steps)

    def _judge(self, stalled: bool, eased: bool, may_give_up: bool) -> Ending | None:
        stage = self.stage
        solved, error = self.assess()
        found = solved.assessment
        if not self.aim and not may_give_up:
            return None
        smoothing = bool(self.scene.of_kind("smoothness"))
        if found.freedom and not smoothing and (found.residual < 1e-4 or stalled and found.residual < 1e-3):
            if not eased:
                stage.best, stage.best_error = solved, error
                return "open"
        elif error < self.aim and not found.freedom and (stalled or self._constants_settled(solved)):
            stage.best, stage.best_error = solved, error
            return "met"
        if may_give_up and self._lost(stalled):
            return "lost"
        if smoothing and self.aim and found.residual < self.aim and self._readings_met and not eased:
            return "limited"
        if stalled and self.aim:
            stage.stalls = [*stage.stalls, min(min(stage.trail), *stage.stalls[-1:], math.inf)]
            if any(len(stage.stalls) > back and stage.stalls[-1] > share * stage.stalls[-1 - back] for back, share in _FUTILE):
                return "stalled"
        return None

    def _lost(self, stalled: bool) -> bool:
        """A shorter time window is cheap to try, so a window is given up sooner than a whole problem."""
        error, slow = self.stage.best_error, self.stage.steps >= _LOST_STEPS
        if self.scene.window is None:
            return stalled and error > _LOST_ERROR
        return (stalled and error > _STALLED_ERROR) or (slow and error > _LOST_ERROR)

    def _constants_settled(self, solved: Solved) -> bool:
        found, values = solved.assessment, solved.model.constants(self.scene.problem)
        return all(
            error <= max(3 * self.aim * abs(float(values[name])), 0.1 * found.constant_deviations[name])
            for name, error in found.constant_errors.items()
        )

    @property
    def _stalled(self) -> bool:
        trail = self.stage.trail
        return len(trail) > _PATIENCE and not min(trail[-_PATIENCE:]) < _PROGRESS * min(trail[:-_PATIENCE])

    def _lower_boost(self, residual: float) -> bool:
        stage = self.stage
        if stage.boost == 1:
            return False
        if residual < _EASED_RESIDUAL or len(stage.trail) > _PATIENCE:
            self.bench.set_boost(max(stage.boost / 2, 1))
            stage.trail, stage.assessed_at = [], stage.steps // 2
        return True

    def _weigh_readings(self, trained: dict[str, float]) -> bool:
        """Once readings cannot be fitted better, ease the smoothness that stops that, or else their own weight."""
        if "data" not in trained or not self.task.scaled:
            return False
        stage, trust = self.stage, self.stage.trust
        misfit = trained["data"] ** 0.5 / trust.readings
        stage.readings_trail = [*stage.readings_trail[-1:], misfit]
        if len(stage.readings_trail) < 2 or misfit < 0.9 * stage.readings_trail[0]:
            return False
        others = sum(square for kind, square in trained.items() if kind not in ("data", "smoothness"))
        aim = self.aim or 1e-6
        if "smoothness" in trained and not self._readings_met:
            stage.trust = replace(trust, smoothness=trust.smoothness / (1.5 if self._expected_misfit else 3))
        elif trained["data"] > max(others, (3 * aim) ** 2) and trust.readings > _LEAST_TRUST:
            stage.trust = replace(trust, readings=max(trust.readings / 3, _LEAST_TRUST))
        else:
            return False
        stage.trail = []
        return True

    @property
    def _readings_met(self) -> bool:
        """Whether smoothness has been eased enough: readings are fitted to their noise, and no closer."""
        misfit = max(self.stage.readings_trail, default=math.inf)
        return misfit < self._expected_misfit + 0.1 * (self.aim or 1e-6) or self.stage.trust.smoothness < _LEAST_SMOOTHNESS

    @property
    def _expected_misfit(self) -> float:
        """What the stated noise alone would give."""
        noisy = [block for block in self.scene.of_kind("data") if block.noise]
        sizes = [float(self.stage.multipliers[f"{b.name}/{b.terms[0].name}"].mean()) * (b.noise or 0) for b in noisy]
        return math.hypot(*sizes) / self.stage.trust.readings

    def _rescale(self) -> None:
        stage = self.stage
        probe = self.bench.probe(self.rng, 500).at
        model = shaping.rescaled(self.scene.problem, stage.model, probe, (lambda: self.bench.undamped_step(self.rng)) if stage.rounds % 2 else None)
        if not torch.equal(model.scales, stage.model.scales):
            stage.trail = []
        stage.model = model

    def _grow(self, fresh: dict[str, Fresh]) -> bool:
        stage = self.stage
        if not self.own_networks or self.settings.width or len(stage.model.theta) * _GROWTH**2 > _MOST_WEIGHTS:
            return False
        worst = [collocation.redrawn(f.points, f.sizes.nan_to_num(0, 0) ** 2, 64, self.rng).at for f in fresh.values()]
        centres = self.scene.problem.features(torch.cat(worst or [self.bench.probe(self.rng, 64).at]))
        stage.model = shaping.widened(self.task, stage.model, _GROWTH, centres, self.rng)
        return True

    @property
    def _refining(self) -> bool:
        rounds = self.settings.refine_rounds
        return self.settings.refine != "none" and (rounds is None or self.stage.refinements < rounds)

    def _candidates(self) -> dict[str, int]:
        found = {}
        for block in self.scene.of_kind(*SAMPLED, "handover"):
            given = self.settings.refine_candidates if block.kind == "equation" else None
            count = max(len(self.stage.points[block.name]), collocation.usual_count(self.scene, block))
            found[block.name] = given or min(round(X("cand", 3) * count), 100_000)
        return found

    def _refine(self, fresh: dict[str, Fresh], gap: float, grew: bool) -> None:
        """`gap` is the residual on fresh points over that on the training points: large where those are too few."""
        stage, threshold = self.stage, self.settings.refine_threshold
        if not self._refining or (threshold is not None and self._mean_residual(fresh) < threshold):
            stage.refinements = self.settings.refine_rounds or stage.refinements
            return
        stage.refinements += 1
        total = sum(part.square for part in fresh.values())
        for name, part in fresh.items():
            points, sizes = stage.points[name], part.sizes.nan_to_num(0, 0)
            if not (dimension := self.scene.regions[name].dimension):
                continue
            share = X("m0", 0.01) if gap < 1.2 else X("m1", 0.03) if gap < 2 else X("m2", 0.1)
            count = math.ceil(len(points) * share) if part.square > 0.03 * total else 0
            if self.scene.blocks[name].kind == "equation":
                count = self.settings.refine_points or count
            if self.settings.refine == "rad":
                points = collocation.redrawn(part.points, sizes, len(points) + count, self.rng)
            elif count:
                points = collocation.joined(self.scene, dimension, points, collocation.worst(part.points, sizes, count), stage.steps)
            if grew and self.settings.refine_points is None:
                more = collocation.redrawn(part.points, sizes, round(len(points) * X("more", 0.4)), self.rng)
                points = collocation.joined(self.scene, dimension, points, more, stage.steps)
            if not self.task.scaled:
                points = replace(points, weights=torch.full_like(points.weights, 1 / len(points)))
            stage.points = stage.points | {name: points}

    def _mean_residual(self, fresh: dict[str, Fresh]) -> float:
        """In the spec's own units."""
        sets = [self.scene.bind(b, fresh[b.name].points, self.stage.level) for b in self.scene.of_kind("equation")]
        return max((float(s.values(self.stage.model).abs().mean(0) @ s.points.weights) for s in sets), default=0.0)

    def _sharpen_quadrature(self, residual: float) -> None:
        stage = self.stage
        if not self.task.rules(0) or stage.level >= _MOST_LEVEL:
            return
        for block in self.scene.of_kind(*SAMPLED):
            points = self.scene.draw(self.scene.regions[block.name], 32, self.rng, 0.0)
            coarse, fine = (self.bench.sizes(block, points, stage.level + finer) for finer in (0, 1))
            if float((coarse - fine).square().mean()) ** 0.5 > max(0.3 * residual, 0.02 * self.aim):
                stage.level += 1
                return


def own_error(task: Task, pieces: list[Solved]) -> float:
    return float(relative_errors(pieces, field_scales(task), task.settings.tolerance, "own").max())


def total_error(task: Task, pieces: list[Solved]) -> float:
    return float(relative_errors(pieces, field_scales(task), task.settings.tolerance).max())


def field_scales(task: Task) -> Tensor:
    """Each field's size as the spec suggests it."""
    outputs, fields = task.manifest["layout"]["outputs"], range(len(task.manifest["fields"]))
    return task.tensor([max(entry["scale"] for entry in outputs if entry["field"] == field) for field in fields])
