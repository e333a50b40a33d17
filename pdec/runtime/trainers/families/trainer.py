"""A family's side of the training loop.

The middle member and the extreme ones are solved in full, and their patches are laid over one another. On those shared
patches a member costs one solve, and its weights vary smoothly with the parameters, so a polynomial can be fitted to
them. Other members, solved with higher degrees and kept out of the fit, measure its error.
"""

import copy
import math
from collections.abc import Generator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from pdec.geometry.frame import Array
from pdec.runtime.estimation.differences import values_at
from pdec.runtime.estimation.verdict import Evidence, judge
from pdec.runtime.models.approximation import Approximation
from pdec.runtime.models.patches.space import Space
from pdec.runtime.records import Tree
from pdec.runtime.refinement.patches import continuation
from pdec.runtime.residuals.patches.system import System, check_memory
from pdec.runtime.results import Answer, Status
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.task import Task
from pdec.runtime.trainers.earlier import earlier_fields
from pdec.runtime.trainers.families.choice import narrow_places
from pdec.runtime.trainers.families.fitting import Terms, directions_of
from pdec.runtime.trainers.families.joining import joined, one_for_all
from pdec.runtime.trainers.families.measures import family_scales, importance, own_scales, size, spectrum
from pdec.runtime.trainers.families.member import Member
from pdec.runtime.trainers.families.resonances import resonances
from pdec.runtime.trainers.families.state import Run
from pdec.runtime.trainers.patches.pieces import in_double_precision
from pdec.runtime.trainers.patches.starting import fitted, starting_weights
from pdec.runtime.trainers.patches.trainer import PatchTrainer
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, SEVERAL

_T = TypeVar("_T")
_Steps = Generator[Solved | None, None, _T]


class _Unsolved(Exception):
    """Gauss-Newton found no solution for the present member."""


class FamilyTrainer:
    def __init__(self, task: Task, start: Approximation | None, state: Tree) -> None:
        self.task, self.start, self.member = task, start, Member(task.problem)
        narrow = self.member.frame.to_unit(narrow_places(task)[:, self.member.varied])
        self.run = Run.planned(narrow) if state is None else Run.from_tree(state)
        own = Task(self.member, task.settings, {})
        own.is_member = True
        self.trainer = PatchTrainer(own, None, None)  # of the latest member in full
        self.form, self.solver = self.trainer.form, self.trainer.solver
        self._failed, self._spent, self._steps = False, 0.0, self._work()

    def step(self, spent: float) -> str | None:
        self._spent = spent
        try:
            with np.errstate(all="ignore"):
                solved = next(self._steps)
        except StopIteration as stop:
            return str(stop.value)
        except (MemoryError, _Unsolved) as fault:
            return "memory" if isinstance(fault, MemoryError) else "unsolved"
        self.trainer.solver.latest = solved or self.trainer.solver.latest
        return None

    def status(self) -> Status | None:
        status = self.trainer.status()
        return status and replace(status, estimated_error=self._error)

    def state(self) -> Tree:
        return self.run.to_tree()

    def answer(self, ending: str | None) -> Answer:
        run = self.run.best
        if run.settled:
            solution = joined(self.solver, run, compared=bool(ending) and math.isfinite(run.error))
        else:
            piece = next(iter([*run.pieces, *self.trainer.run.pieces]), None)
            solution = one_for_all(self.form, piece or self.solver.beginning())
        if self._failed or ending is None:
            verdict = replace(self.trainer.answer(ending).verdict, converged=False, error=None)
        else:
            verdict = judge(self.task, Evidence(self._error), ending)
        if self._failed or ending == "unsolved":
            verdict = replace(verdict, reason=f"for {self.member}, {verdict.reason}")
        weights, points = sum(map(torch.numel, solution.parameters())), np.zeros((0, len(self.task.coordinates)))
        solution = solution.to(self.task.device, self.task.dtype)
        return Answer(solution, verdict, weights, points, np.zeros(0, int), details={"members": len(run.solved)})

    @property
    def _error(self) -> float | None:
        return self.run.best.error if math.isfinite(self.run.best.error) else None

    def _work(self) -> _Steps[str]:
        while True:
            run = self.run
            for shares in run.extreme[len(run.pieces) :]:
                if ending := (yield from self._solve_in_full(shares)):
                    return ending
            space, rich = run.spaces(self.solver)
            if not (run.tests or run.earlier):
                finest = max(run.pieces, key=lambda piece: len(piece.weights)).space(self.form)
                run.tested[:0] = (at for at, _ in resonances(System(self.form, finest, run.level), self.member))
            system = System(self.form, rich, run.level + 1)
            for shares in run.tested[len(run.tests) :]:
                nearest = run.pieces[_nearest(run.extreme, shares)]
                start = rich.take(nearest.space(self.form), nearest.weights)
                run.tests.append((yield from self._solve(system, shares, start)))
            system = System(self.form, space, run.level)
            system.scales = family_scales(self.form, rich, run.tests)
            for shares, test in [*zip(run.tested, run.tests, strict=True)][len(run.plain) :]:
                run.plain.append((yield from self._solve(system, shares, space.take(rich, test))))
            if isinstance(worst := (yield from self._fit(system, rich)), str):
                return worst
            if not self.solver.may_refine or run.caution > 1 / NEAR:
                return "stalled" if self.solver.may_refine else "finished"
            self.run = run.again_with(run.tested[worst])

    def _solve_in_full(self, shares: Array) -> _Steps[str | None]:
        run, task, self.member.shares = self.run, copy.copy(self.form.task), shares
        task.settings = replace(task.settings, tolerance=(task.settings.tolerance or NEAR) / run.caution)
        start = None if self.form.linear else (yield from self._marched()) or self._start()
        self.trainer = PatchTrainer(task, start, None)
        while not (ending := self.trainer.step(self._spent)):
            yield None
        own, answer = self.trainer.run, self.trainer.answer(ending)
        usable = answer.verdict.converged or ending in ("stalled", "finished")
        # A member may be zero, as where a load vanishes, but not all may be.
        others = len(run.pieces) + 1 < len(run.extreme) or any(piece.weights.any() for piece in run.pieces)
        zero = ending == "met" and own.verified and own.verified.only_zero and others
        if not (own.verified and (zero or usable and answer.verdict.error is not None)):
            self._failed = not run.earlier
            return ending
        run.pieces.append(own.best[0])
        run.member_error, run.level = max(run.member_error, own.error), max(run.level, own.verified.level)
        run.precise |= own.precise
        return None

    def _marched(self) -> _Steps[Approximation | None]:
        """The present member of an initial-value problem, slab by slab, which needs no good start."""
        if not self.task.manifest.marches:
            return None
        member, settings = Member(self.task.problem, marches=True), replace(self.task.settings, tolerance=NEAR)
        member.shares = self.member.shares
        trainer = PatchTrainer(Task(member, settings, {}), None, None)
        while not trainer.step(self._spent):
            yield None
        return trainer.answer(None).approximation

    def _start(self) -> Approximation | None:
        """A nonlinear member starts from the middle one, so that all stay on one branch of solutions."""
        form, start = self.form, self.start
        if self.run.pieces or start is None:
            return in_double_precision(form, self.run.pieces[:1], 0) if self.run.pieces else None
        piece, earlier = self.solver.beginning(), earlier_fields(start, self.task.manifest)

        def values(points: Array) -> Array:
            found = values_at(in_double_precision(form, [piece], 0), points)
            known = earlier(self.member.padded(torch.from_numpy(points)))
            return np.stack([known.get(f.name, found[:, k]) for k, f in enumerate(form.manifest.fields)], axis=1)

        return in_double_precision(form, [replace(piece, weights=fitted(form, piece.space(form), values))], 0)

    def _solve(self, system: System, shares: Array, start: Array) -> _Steps[Array]:
        self.member.shares, system.precise = shares, self.run.precise
        solved = yield from continuation.solve(system, start, lambda _: NEAR * self.solver.tolerance)
        if not solved.converged and (marched := (yield from self._marched())):
            start = starting_weights(system, marched)
            solved = yield from continuation.solve(system, start, lambda _: NEAR * self.solver.tolerance)
        if not solved.converged:
            raise _Unsolved
        return solved.weights

    def _fit(self, system: System, rich: Space) -> _Steps[str | int]:
        """Returns why training ends, or else the test that the shared patches are too coarse for."""
        run, space, scales, count = self.run, system.space, system.scales, len(self.member.varied)
        own = [own_scales(rich, weights, scales) for weights in run.tests]
        if not run.directions:
            run.directions = list((yield from self._directions(system, own)))
        terms, spectra = run.terms, list[Array]()

        def add(basis: Terms, more: int) -> _Steps[tuple[Array, Array]]:
            """Solves more members. Returns the importance of all so far, and their spectra times that."""
            for shares in basis.next_members(np.reshape(run.shares, (-1, count)), more):
                check_memory(FAR * len(run.solved) * space.size)
                start = [*run.solved, *run.plain][_nearest([*run.shares, *run.tested], shares)]
                run.solved.append((yield from self._solve(system, shares, start)))
                run.shares.append(shares)
            spectra.extend(spectrum(space, weights, scales) for weights in run.solved[len(spectra) :])
            counts = importance(space, run.solved, scales)
            return counts, counts[:, None] * spectra

        while True:
            counts, weighed = yield from add(terms, 2 * len(terms.indices) - len(run.shares))
            known, used = np.array(run.shares), len(run.shares)
            fit = terms.coefficients(known, counts, np.hstack([counts[:, None] * run.solved, weighed]))
            found = terms.table(np.array(run.tested)) @ fit[:, : space.size]
            errors = [size(rich, rich.take(space, a) - b, c) for a, b, c in zip(found, run.tests, own, strict=True)]
            worst, gains = int(np.argmax(errors)), terms.gains(known, counts, weighed)
            # Before a claim, the fit is also tried where the next higher polynomials could hide.
            if math.hypot(2 * errors[worst], run.member_error) < self.task.settings.tolerance:
                counts, weighed = yield from add(terms.higher, min(SEVERAL * len(terms.higher.trials), len(run.tested)))
            misfits = weighed - counts[:, None] * terms.table(np.array(run.shares)) @ fit[:, space.size :]
            # Even so, no member that was tried need be the worst one.
            error = math.hypot(2 * max(errors[worst], *np.linalg.norm(misfits, axis=1)), run.member_error)
            if error < run.error or not run.settled:
                run.error, run.settled, run.fitted = error, terms.settled, used
            if error < self.task.settings.tolerance:
                return "met"
            if run.member_error > max(self.solver.tolerance, 2 * errors[worst]) and self.task.settings.tolerance:
                return "stalled"
            unmet = math.hypot(2 * errors[worst], run.member_error) > self.solver.tolerance
            if unmet and 2 * size(space, found[worst] - run.plain[worst], own[worst]) < errors[worst]:
                return worst
            terms = terms.raised(gains, everywhere=bool(np.linalg.norm(gains) < NEGLIGIBLE * errors[worst]))
            yield None

    def _directions(self, system: System, scales: list[Array]) -> _Steps[Array]:
        """From differences at some of the random tests, each step taken toward the middle."""
        run, count, slopes = self.run, len(self.member.varied), []
        for shares, here, own in [*zip(run.tested, run.plain, scales, strict=True)][-2 * count :] * (count > 1):
            for step in np.diag(np.copysign(NEAR, 0.5 - shares)):
                there = yield from self._solve(system, shares + step, here)
                slopes.append(spectrum(system.space, there - here, own) / step.sum())
        return directions_of(np.hstack([*np.reshape(slopes, (2 * count, count, -1))]) if slopes else np.ones((1, 1)))


def _nearest(members: list[Array], shares: Array) -> int:
    return int(np.linalg.norm(np.subtract(members, shares), axis=1).argmin())
