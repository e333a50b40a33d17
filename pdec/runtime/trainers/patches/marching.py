"""An initial-value problem, slab by slab. A second, richer march over the same slabs checks the first."""

from dataclasses import replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.halts import Halt
from pdec.runtime.estimation.patches.accuracy import Moments, field_moments, squared_residual
from pdec.runtime.models.approximation import Approximation
from pdec.runtime.models.patches.mesh import Mesh
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches import marking, pace, slabs, viscosity
from pdec.runtime.refinement.patches.continuation import ITERATIONS
from pdec.runtime.refinement.patches.forcing import Forcing, forcing
from pdec.runtime.refinement.patches.growth import Growth, growth
from pdec.runtime.refinement.patches.indicators import Indicators, indicators
from pdec.runtime.refinement.patches.timeline import Timeline
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.readers import Window
from pdec.runtime.residuals.patches.system import check_memory
from pdec.runtime.solvers.newton import Solved, Steps, gauss_newton, patience
from pdec.runtime.trainers.patches.base import Solver
from pdec.runtime.trainers.patches.comparing import with_earlier
from pdec.runtime.trainers.patches.oversights import Oversights
from pdec.runtime.trainers.patches.pieces import Piece, end_of
from pdec.runtime.trainers.patches.richer import RicherMarch
from pdec.runtime.trainers.patches.slab_systems import SlabSystems
from pdec.runtime.trainers.patches.starting import not_finite, starting_weights
from pdec.runtime.trainers.patches.state import Run
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, RIDGE, SEVERAL


class Marching(Solver):
    def __init__(self, form: Form, run: Run, start: Approximation | None) -> None:
        super().__init__(form, run, start)
        self.time = Timeline(form)
        self.clock, self.axes = self.time.clock, self.time.axes
        whole = self._allowed((self.time.first, self.time.last))
        self.degrees = marking.first_degrees(form.orders.max(axis=0), self.clock, whole.space)
        self.time.follow_waves(run.wave, self.degrees)
        self.systems = SlabSystems(form, run, start, self.clock)
        self.missed = Oversights(form, run, self.time, self.systems, self.degrees)
        if run.width:
            viscosity.add_viscous_reads(form)

    def work(self) -> Steps[str]:
        run = self.run
        while True:
            if not (ending := (yield from self._march())) and self.missed.growth():
                self._restart()
                continue
            if ending := ending or (yield from self._check()):
                return ending
            if not self.may_refine:
                return "finished"
            run.rounds += 1
            if self._may_promote():
                self._promote()
                continue
            error = run.errors[-1 - run.promoted]  # of the last march that chose its own slabs
            excess = 2 * error / self.tolerance if np.isfinite(error) else FAR
            if run.width:  # a shock's error goes as the root of its width, and the work as one over it
                affordable = (1 - self.spent) / 2 / max(self.spent, NEAR)
                if affordable < 2:
                    return "shock"
                run.width /= min(excess**2 / 2, slabs.MOST_CHANGE, affordable)
            else:
                # In one dimension a march that is too careful costs less than another march.
                run.caution *= min(max(excess, SEVERAL), 1 / NEAR) * (FAR if len(self.axes) <= 1 else 1)
            self._restart()

    def beginning(self) -> Piece:
        """The initial state, on a slab too short to claim anything of."""
        window = self.time.window(self.time.first, self.time.duration * self.form.frame.rounding[self.clock])
        space = self._first_space().with_(self.time.seeded(Mesh(self.form.dimension), window))
        weights = starting_weights(self.systems.system_for(space, window, None, []), self.start)
        return Piece(space.mesh, space.degrees, weights, window)

    def halt(self) -> Halt:
        run, left = self.run, abs(self.time.last - self._now)
        lengths = [abs(window[1] - window[0]) for piece in run.pieces if (window := piece.window)]
        if left and run.begun.kind and abs(self._now - run.begun.time) < NEGLIGIBLE * self.time.duration:
            return run.begun
        return (
            Halt("slow", self._now) if not (run.halt.kind or run.best) and pace.is_hopeless(lengths, left) else run.halt
        )

    def _march(self) -> Steps[str | None]:
        """Adapt and solve the slabs that are left. Returns why that fails, if it does."""
        run, control, guess = self.run, slabs.Control(), None
        before = run.pieces[-1].space(self.form) if run.pieces else None
        space, stored = before or self._first_space(), sum(len(piece.weights) for piece in run.pieces)
        marks, holding = [pace.Mark(self.spent, 0.0)], None
        while self._now != self.time.last:
            self._keep_pace(marks)
            run.length = run.length or self.time.duration / slabs.MOST_CHANGE
            window = self.time.window(self._now, run.length)
            if not self.time.is_resolved(window):
                run.halt = self._lost(space, before)
                return "lost"
            seeded, length = space.with_(self.time.seeded(space.mesh, window)), abs(window[1] - window[0])
            guess, space = None if guess is None else seeded.take(space, guess), seeded
            system, allowed = self.systems.system_for(space, window, before, run.pieces), self._allowed(window)
            factorized, guess = (
                system.factorizations,
                self.systems.guess(system, before, length) if guess is None else guess,
            )
            solved = yield from gauss_newton(system, guess, self.enough(system, allowed.time), ITERATIONS)
            if self.missed.shock(solved):
                return (yield from self._march_again())
            if not solved.converged:
                run.length, guess = length / SEVERAL, None
                continue
            if holding is not None and (new := system.holding - holding):
                run.begun = Halt("new line", window[0], min(new))
            fresh, holding = holding not in (None, system.holding) and not run.errors, system.holding
            if (before is None or fresh) and (ending := (yield from self.examine(solved, fresh))):
                return ending
            seen = run.seen + field_moments(system, solved.weights, length / self.time.duration)
            found, errors, marked = self._assess(solved, seen, allowed)
            if not (self.may_refine and self.form.orders[:, self.clock].all()) or self.form.staged:
                allowed = slabs.with_settling(allowed, errors, control)
            degree, grown = space.degrees[self.clock], growth(system, solved.weights)
            forced = forcing(solved.linearization) if grown.driven and not system.staged else Forcing()
            unresolved = forced.space * self.time.duration / length / allowed.space
            if (
                self.missed.waves(space, grown.wave)
                or self.missed.layers(solved)
                or self.missed.source(space, unresolved)
            ):
                return (yield from self._march_again())
            if before is None and len(self.axes) == 1 and run.caution == 1:  # errors grow too, and care is cheap here
                run.caution = float(np.clip(np.exp(grown.logarithm * self.time.duration / length), 1, SEVERAL))
            allowed = slabs.with_swing(allowed, self._target(window), grown.swing, degree)
            errors = self._with_unseen(errors, allowed, found, grown, forced, length, degree)
            decision, control = slabs.decide(control, errors, allowed, degree, bool(marked.any()))
            marked &= decision.refine
            if not decision.accepted:
                run.length, space = length * decision.factor, self._adapted(space, found, marked)
                shorter = abs(self.time.window(window[0], run.length)[1] - window[0]) / length
                restriction = slabs.restriction(space.degrees[self.clock] + 1, 0, shorter)
                guess = space.take(system.space, solved.weights, restriction)
                continue
            self._accept(solved, window, seen, grown)
            before, guess, stored = space, None, stored + space.size
            check_memory(FAR * stored)  # with the richer slabs, the best so far, and the copies that storing makes
            joined = slabs.joinable(space, solved.weights, found, self.systems.scales(seen), allowed.space, self.axes)
            # A longer slab or a coarser mesh needs a new factorization, so it waits until that has been earned.
            waste = control.waste + 1 - (1 - len(joined) / len(space.mesh)) / max(decision.factor, 1)
            if marked.any() or system.factorizations > factorized > 0 or waste > patience(system) / 2 - 1:
                lower = slabs.lowered(space, solved.weights, self.systems.scales(seen), allowed.space, self.degrees)
                run.length, waste, space = (
                    length * decision.factor,
                    0.0,
                    self._adapted(space, found, marked, joined, lower),
                )
            control = replace(control, waste=waste)
        return None

    def _accept(self, solved: Solved, window: Window, seen: Moments, grown: Growth) -> None:
        run, space = self.run, solved.linearization.system.space
        self.latest, run.seen = solved, seen
        run.pieces.append(Piece(space.mesh, space.degrees, solved.weights, window))
        run.residuals.append(squared_residual(solved))
        run.growth += max(grown.logarithm, run.rate * abs(window[1] - window[0]))
        run.suspect |= max(grown.local, grown.angle) > space.degrees[self.clock]

    def _with_unseen(
        self,
        errors: slabs.Errors,
        allowed: slabs.Errors,
        found: Indicators,
        grown: Growth,
        forced: Forcing,
        length: float,
        degree: int,
    ) -> slabs.Errors:
        """A slab's errors, raised by what it could miss without its solution showing that."""
        run, duration = self.run, self.time.duration
        if length <= NEAR**2 * duration:  # a singular start may grow without bound in any slab
            return errors
        kept = grown.angle * (run.known_growth > SEVERAL)  # an oscillation may be the seed of later growth
        # With space, the error in time stands for the residual, and the losses of all the slabs add up.
        errors = slabs.with_resonance(errors, errors.time * duration / length, grown.driven, degree)
        errors = slabs.with_forcing(errors, allowed, forced.time, length / duration)
        errors = slabs.with_growth(errors, allowed, max(grown.worst, run.rate * length, kept), degree)
        return slabs.with_resonance(errors, found.total(found.residuals), grown.angle, degree)

    def _check(self) -> Steps[str | None]:
        space = yield from RicherMarch(self, self.time, self.systems, self._target, self._allowed).work()
        run, check = self.run, self.run.checking
        assert check is not None
        if run.promoted:
            check = with_earlier(self.form, check, run, check.difference, space.owners)
        return self.conclude(check, run.richer, space)

    def _may_promote(self) -> bool:
        """After a check that misses narrowly, the richer march may do. Checking it takes one march, and not two.

        With less than two axes, new slabs and patches cost little, and also mend what higher degrees do not.
        """
        run = self.run
        fresh = len(self.axes) > 1 and not (run.width or run.promoted)
        return fresh and run.errors[-1] <= run.error < SEVERAL * self.tolerance

    def _promote(self) -> None:
        run = self.run
        run.pieces, run.residuals, run.promoted = run.richer, run.richer_residuals, True
        run.richer, run.richer_residuals, run.checking = [], [], None

    def _keep_pace(self, marks: list[pace.Mark]) -> None:
        """A first march that cannot finish allows larger errors, since a rough whole is of more use than a start."""
        run = self.run
        if self.spent > marks[-1].spent + NEGLIGIBLE and not run.best:
            marks.append(pace.Mark(self.spent, abs(self._now - self.time.first) / self.time.duration))
            if pace.is_behind(marks, run.caution < 1):
                run.caution = max(run.caution / FAR, min(self.tolerance / NEGLIGIBLE, run.caution))

    def _lost(self, space: Space, before: Space | None) -> Halt:
        """Why no slab is short enough, from a look a little way ahead."""
        window = self.time.window(self._now, NEAR * self.time.duration)
        system = self.systems.system_for(space, window, before, self.run.pieces)
        if found := not_finite(system, self.systems.guess(system, before, abs(window[1] - window[0]))):
            return Halt("not finite", self._now, found[0].line)
        return Halt("start" if abs(self._now - self.time.first) < NEAR**2 * self.time.duration else "end", self._now)

    def _restart(self) -> None:
        run = self.run
        run.pieces, run.richer, run.checking, run.residuals, run.seen, run.length = [], [], None, [], Moments(), 0.0
        run.richer_residuals, run.promoted = [], False
        run.growth, run.known_growth = 0.0, max(run.growth, run.known_growth)

    def _march_again(self) -> Steps[str | None]:
        self._restart()
        return (yield from self._march())

    @property
    def _now(self) -> float:
        return end_of(self.run.pieces, self.time.first)

    def _target(self, window: Window) -> float:
        """The error for one slab. A shock's width already limits the accuracy, and its layer must be resolved.

        If it is not, the richer march is no narrower, and where the flux is not convex both may find the wrong shock.
        """
        run = self.run
        if run.width:
            return run.width**0.5 / FAR**2
        # Where errors grow, the early ones grow most, so the care is moved from the end to the start.
        tilt = 0.5 - self.time.shares(window)[2] if run.verified and run.verified.amplified else 0.0
        return max(self.tolerance / (FAR if self.measures else 2) / run.caution ** (1 + tilt), RIDGE)

    def _allowed(self, window: Window) -> slabs.Errors:
        orders = self.form.orders
        diffuses = orders[:, self.clock].max() == 1 and (
            orders[:, self.axes].max(initial=0) > 1 or self.form.fractional
        )
        return slabs.allowance(self._target(window), *self.time.shares(window), fading=diffuses)

    def _first_space(self) -> Space:
        return Space(self.form.tilers, Mesh(self.form.dimension), self.degrees, self.clock)

    def _assess(self, solved: Solved, seen: Moments, allowed: slabs.Errors) -> tuple[Indicators, slabs.Errors, Array]:
        """A try's indicators, its errors, and the axes along which each leaf would be refined."""
        run, scales = self.run, self.systems.scales(seen)
        if not run.pieces and not run.errors:  # the first tries are long, and show something of what is to come
            run.scales = np.maximum(run.scales, FAR * scales)
        found = indicators(solved, scales)
        along = marking.directions(found, self.axes) & self.may_refine
        local = np.linalg.norm(found.errors[:, self.axes], axis=1) * np.sqrt(found.volumes) * along.any(axis=1)
        errors = slabs.Errors(found.total(found.errors[:, self.clock]), found.total(found.errors[:, self.axes]))
        # A pressure follows the other fields, so its own errors count only once a march has missed by far.
        if (system := solved.linearization.system).staged and max(run.errors, default=0) > FAR * self.tolerance:
            errors = slabs.with_algebraic(errors, system.space, solved.weights, scales, self.form.orders[:, self.clock])
        return found, errors, along & marking.bulk(local, allowed.space / SEVERAL)[:, None]

    def _adapted(
        self,
        space: Space,
        found: Indicators,
        marked: Array,
        joined: frozenset[int] = frozenset(),
        lower: tuple[int, ...] | None = None,
    ) -> Space:
        cuts, degrees = marking.refinement(found, marked, marking.singular(found, self.lines), space.degrees)
        joined = frozenset(leaf for leaf in joined if leaf not in cuts and leaf + 1 not in cuts)
        cuts = {leaf - sum(first < leaf for first in joined): own for leaf, own in cuts.items()}
        return space.with_(space.mesh.merged(joined).split(cuts), degrees if marked.any() else lower)
