"""A problem that is solved all at once: solve, look at the indicators, check when they look good, and refine."""

from dataclasses import replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.homogeneity import free_factor
from pdec.runtime.estimation.patches.accuracy import moments, squared_residual, yardsticks
from pdec.runtime.estimation.patches.check import compare
from pdec.runtime.estimation.patches.conditioning import (
    drift_error,
    is_limited_by_rounding,
    is_lost,
    residual_along,
    resonates,
    rounding_error,
)
from pdec.runtime.estimation.patches.defects import defects, may_hide_a_layer
from pdec.runtime.estimation.patches.posedness import HUGE, SOFT, settled
from pdec.runtime.estimation.patches.stability import may_choose
from pdec.runtime.inference.patches.eigenmodes import nearest_mode
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches import continuation, marking
from pdec.runtime.refinement.patches.indicators import Indicators, indicators, truncation_error
from pdec.runtime.refinement.patches.outlook import Outlook, is_hopeful, next_caution
from pdec.runtime.refinement.patches.seeding import first_mesh
from pdec.runtime.refinement.patches.vanishing import viscous_sign
from pdec.runtime.residuals.patches.system import System
from pdec.runtime.solvers.newton import Solved, Steps, gauss_newton
from pdec.runtime.trainers.patches import probing
from pdec.runtime.trainers.patches.base import STALLED, Solver
from pdec.runtime.trainers.patches.branches import stable_branch
from pdec.runtime.trainers.patches.comparing import creep_error, with_earlier
from pdec.runtime.trainers.patches.pieces import Piece, constants_of
from pdec.runtime.trainers.patches.starting import starting_weights
from pdec.runtime.trainers.patches.vanishing import Vanishing
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, PROBE, ROUGH, SEVERAL

_POLLUTION = SEVERAL * FAR  # the error that a singular patch spreads, over its squared residual


class Steady(Solver):
    def work(self) -> Steps[str]:
        form, run = self.form, self.run
        run.precise |= form.always_precise
        if (not run.pieces or run.width) and (ending := (yield from self._begin())):
            return ending
        if factor := free_factor(form.task):
            run.freedom = factor
            return "open"
        system = self._system(run.pieces[0].space(form))
        while True:
            space, begun = system.space, run.pieces[0]
            self.latest = solved = yield from self._solve(system, begun.weights)
            if solved.converged and not run.gain and (ending := (yield from self.examine(solved))):
                return ending
            solved = self._settled(solved)
            weights, scales = solved.weights if solved.converged else begun.weights, system.scales
            run.pieces = [replace(begun, weights=weights)]
            self._rescale(space, weights, scales)
            found, square = indicators(solved, run.scales), squared_residual(solved)
            along, graded = marking.directions(found, range(form.dimension)), marking.singular(found, self.lines)
            rough = found.residuals * (along & graded).any(axis=1) * np.sqrt(found.capacities)
            expected, pollution = found.total(found.errors), _POLLUTION * rough @ rough
            run.checked_size, run.failures = run.checked_size or space.size, (run.failures + 1) * (not solved.converged)
            checked = (run.error, run.verified.squares[0, 1]) if run.verified else None
            outlook = Outlook(expected, pollution, square[1])
            # Where the richer solution is the one that is kept, it is some times better than this one.
            hopeful = is_hopeful(outlook, self.tolerance, run.caution / (1 if self.measures else SEVERAL), checked)
            due = hopeful or space.size > FAR * run.checked_size or not self.may_refine
            due = due or run.failures >= STALLED or self._looks_contradicted(solved)
            if isinstance(again := (yield from self._reconsidered(solved, due, expected)), str):
                return again
            if again:
                run.pieces, system = [again], self._system(again.space(form))
                continue
            del solved, system  # their memory is needed
            if due or run.gain > HUGE and not run.sound:
                # A singular point's error hardly falls with the degree, so the richer space is finer there too.
                worst = along & (marking.bulk(rough) & (pollution > NEGLIGIBLE * self.tolerance))[:, None]
                mesh = space.mesh.split(marking.refinement(found, worst, graded, space.degrees, 2)[0])
                if ending := (yield from self._check(space, space.with_(mesh, self.richer(space)), scales, square)):
                    return ending
                if run.failures >= STALLED and not np.isfinite(run.errors[-1]):
                    return "unsolved"
                if marking.is_exhausted(found, along) and run.errors[-1] > (1 + ROUGH) * min(run.errors):
                    return "stalled"
                run.caution = next_caution(outlook, self.tolerance, run.caution, run.errors[-1])
            refined = self._refined(space, found, along, graded, pollution)
            if not self.may_refine or refined is space:
                return "stalled" if self.may_refine else "finished"
            run.pieces = [Piece(refined.mesh, refined.degrees, refined.take(space, weights))]
            run.rounds, system = run.rounds + 1, self._system(refined)
            if run.failures and not form.units:  # what too few patches made of it may be no start at all
                run.pieces = [replace(run.pieces[0], weights=starting_weights(system, self.start))]
                run.trials = max(run.trials, self._may_choose)

    def beginning(self) -> Piece:
        form = self.form
        space = Space(form.tilers, first_mesh(form), marking.first_degrees(form.orders.max(axis=0), None), None)
        return Piece(space.mesh, space.degrees, starting_weights(self._system(space), self.start))

    @property
    def _may_choose(self) -> bool:
        return may_choose(self.form) and not self.start

    def _begin(self) -> Steps[str | None]:
        """Set the first piece. A limit of vanishing viscosity may be all there is to do, and resumes from its start."""
        piece, self.run.trials = self.beginning(), SEVERAL * self._may_choose
        if self._may_choose and self.form.orders.max() == 1:
            system = self._system(piece.space(self.form))
            if sign := viscous_sign(system, piece.weights):
                return (yield from Vanishing(self, system, sign).work(piece.weights))
        self.run.pieces = [(yield from self._seeded(piece))]
        return None

    def _reconsidered(self, solved: Solved, due: bool, expected: float) -> Steps[str | Piece | None]:
        """Why training ends, or what to solve again from, if the solution is unstable or ill-conditioned."""
        run = self.run
        if not solved.converged:
            return None
        if run.trials and (due or expected < ROUGH / FAR) and (piece := (yield from self._stabilised(solved))):
            return piece
        if due and run.rounds:
            yield from self.examine(solved)
        return (yield from self._probed(solved)) if due or run.gain > SOFT and not (run.rounds or run.sound) else None

    def _stabilised(self, solved: Solved) -> Steps[Piece | None]:
        """What to solve again from, if this solution is unstable. Nothing that was learnt of it holds then."""
        run, system = self.run, solved.linearization.system
        piece, remark = yield from stable_branch(solved, lambda: starting_weights(system, None))
        run.trials, run.remarks = (run.trials - 1) * bool(piece), [remark] if remark else run.remarks
        if piece:
            run.best, run.verified, run.errors, run.caution = [], None, [], 1.0
            run.gain = run.checked_gain = run.checked_size = run.growths = 0
        return piece

    def _seeded(self, piece: Piece) -> Steps[Piece]:
        form, space, weights = self.form, piece.space(self.form), piece.weights
        if form.units and not (self.start or form.manifest.of_kind("guess")):
            space, weights = (yield from nearest_mode(self._system, space, weights)) or (space, weights)
        return Piece(space.mesh, space.degrees, weights)

    def _solve(self, system: System, weights: Array) -> Steps[Solved]:
        return (yield from continuation.solve(system, weights, self.enough(system, self.tolerance)))

    def _system(self, space: Space, richer: bool = False) -> System:
        """Each failed check makes the integrals' rules finer: twice, and then for as long as they are small."""
        level = min(len(self.run.errors), 2)
        while level < len(self.run.errors) and 0 < self._nodes(level + 1) < PROBE:
            level += 1
        if self.form.units:  # a mode's norm needs as many nodes as it has wiggles
            while 0 < self._nodes(level) < min(space.parts[0].end / 2, self._nodes(level + 1)):
                level += 1
        system = System(self.form, space, level + richer)
        system.scales, system.precise = self.run.scales, self.run.precise
        return system

    def _nodes(self, level: int) -> int:
        return max((len(rule["weights"]) for rule in self.form.rules(level).values()), default=0)

    def _settled(self, solved: Solved) -> Solved:
        soft = solved.converged and (SOFT < self.run.gain < HUGE or self.run.precise)
        if soft and self.run.precise:  # the first steps were long, and their rounding is in the rows that they left
            solved = replace(solved, residual=solved.linearization.rows_at(solved.weights))
        return settled(solved, NEGLIGIBLE * self.tolerance) if soft else solved

    def _is_sound(self, solved: Solved) -> bool:
        """Whether the conditions are enough. Along a line the tamed problem also shows a want that a layer hides."""
        run = self.run
        if not run.sound:
            gains, mode = probing.tamed(self._system, solved.linearization.system.space, solved.weights)
            run.sound = probing.is_sound(gains)
            if gains[1] > HUGE > run.gain and self.form.dimension == 1:
                run.freedom = replace(self._named(mode), kind="other")
        return run.sound

    def _probed(self, solved: Solved) -> Steps[str | Piece | None]:
        """Why training ends, or else what to solve again from, if the problem is worse conditioned than it looked."""
        form, run, space = self.form, self.run, solved.linearization.system.space
        if form.units or not probing.needs_probing(solved.linearization, max(run.gain, run.checked_gain)):
            return None
        if run.sound and form.linear and 0 < run.checked_gain < (1 + ROUGH) * run.gain:  # it has been probed before
            return None
        if not self._is_sound(solved):
            return "open" if run.freedom else None
        found = yield from probing.probe(self._system, solved)
        finer, before = found.linearization.system.space, run.gain
        if is_lost(found.linearization, found.mode, found.gain):
            free = self._named(Piece(finer.mesh, finer.degrees, found.mode))
            is_open = free.kind == "rigid" or resonates(found.linearization, found.mode)
            run.freedom = free if is_open else replace(free, kind="rounding")
            return "open"
        run.gain, newly = max(found.gain, before), found.linearization.system.precise > run.precise
        run.precise |= newly
        if self.may_refine and finer is not space and found.gain > SEVERAL * max(before, FAR):
            return Piece(finer.mesh, finer.degrees, finer.take(space, solved.weights))
        return Piece(space.mesh, space.degrees, solved.weights) if newly else None

    def _looks_contradicted(self, solved: Solved) -> bool:
        """The solution is smooth on every patch, and yet misses a line."""
        system = solved.linearization.system
        missed = defects(solved).max() if solved.converged else 0.0
        smooth = (
            missed > self.tolerance and truncation_error(system.space, solved.weights, system.scales) < NEAR * missed
        )
        return bool(smooth and not may_hide_a_layer(solved))

    def _rescale(self, space: Space, weights: Array, scales: Array) -> None:
        found, count = moments(space, weights), len(self.form.manifest.fields)
        errors = truncation_error(space, weights, scales) * scales
        fields = yardsticks(self.form, found.spreads(space.owners), found.sizes(space.owners), errors)[:count]
        self.run.scales = np.concatenate([fields, scales[count:]])

    def _check(self, space: Space, rich: Space, scales: Array, square: Array) -> Steps[str | None]:
        coarse, system = rich.take(space, self.run.pieces[0].weights), self._system(rich, richer=True)
        system.scales, self.run.checked_size = scales, space.size
        steps = gauss_newton(system, coarse, lambda _: NEGLIGIBLE * self.tolerance, continuation.ITERATIONS)
        self.latest = solved = yield from steps
        solved = self._settled(solved)
        check = compare(solved, coarse, square)
        for best in self.run.best if solved.converged and not self.measures else ():
            moved = moments(rich, solved.weights - rich.take(best.space(self.form), best.weights))
            # The margin is for the patches that have not changed, whose errors the distance does not show.
            check = with_earlier(self.form, check, self.run, moved, rich.owners, SEVERAL)
        if solved.converged and self.form.task.inferred:
            rich_values, values = (constants_of(self.form, own) for own in (solved.weights, coarse))
            check = replace(check, deviations={name: abs(own - values[name]) for name, own in rich_values.items()})
        if solved.converged and not self.form.units:
            if check.gain > SEVERAL * max(self.run.gain, FAR):
                self._is_sound(solved)
            is_soft = self.run.precise and self.run.sound
            rounding = rounding_error(solved, check.gain, NEGLIGIBLE * self.tolerance) if is_soft else 0.0
            drift = drift_error((self.run.gain, check.gain), residual_along(solved, check.mode))
            drift += creep_error(solved, check, self.run, self.tolerance) if self.form.dimension == 1 else 0.0
            check = replace(check, slack=drift + (rounding or check.slack), rounding=rounding)
        ending = self.conclude(check, [Piece(rich.mesh, rich.degrees, solved.weights)], rich)
        limited = is_limited_by_rounding(self.run.errors[-1], check.rounding, check.gain, self.settings.tolerance)
        return (
            "rounding" if limited or ending not in (None, "met") and check.rounding > self.tolerance / FAR else ending
        )

    def _refined(self, space: Space, found: Indicators, along: Array, graded: Array, pollution: float) -> Space:
        """A singular point spoils the whole solution however small its patch, so it has a measure of its own."""
        residuals = found.residuals * along.any(axis=1)
        spread = residuals * np.sqrt(found.reach)
        marked = marking.bulk(residuals) & (pollution > NEGLIGIBLE * self.tolerance / self.run.caution)
        if not marked.any() or np.linalg.norm(spread) > min(self.tolerance / self.run.caution, pollution):
            marked |= marking.bulk(spread)
        levels = 1 + (pollution > self.tolerance and self.run.rounds > 0)
        cuts, degrees = marking.refinement(found, along & marked[:, None], graded, space.degrees, levels)
        return space.with_(space.mesh.split(cuts), degrees)
