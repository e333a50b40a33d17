"""What a steady problem and a march have in common: their state, and what follows from a check."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from pdec.geometry.frame import Array
from pdec.runtime.estimation.coverage import Fields, uncovered
from pdec.runtime.estimation.freedom import Freedom
from pdec.runtime.estimation.halts import Halt
from pdec.runtime.estimation.patches.accuracy import squared_residual
from pdec.runtime.estimation.patches.check import Check, compare, concluded
from pdec.runtime.estimation.patches.defects import defects, may_hide_a_layer
from pdec.runtime.estimation.patches.posedness import (
    HUGE,
    free_at_start,
    freedom_of,
    shares_of,
    softest_mode,
    tracked_mode,
)
from pdec.runtime.models.approximation import Approximation
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches.continuation import ITERATIONS
from pdec.runtime.refinement.patches.indicators import truncation_error
from pdec.runtime.refinement.patches.seeding import singular_lines
from pdec.runtime.refinement.patches.viscosity import may_shock
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.system import System
from pdec.runtime.solvers.newton import Solved, Steps, gauss_newton
from pdec.runtime.trainers.patches.comparing import for_each_member
from pdec.runtime.trainers.patches.pieces import Piece, constants_of, in_double_precision
from pdec.runtime.trainers.patches.state import Run
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, SEVERAL

STALLED = 4  # checks in a row that do not halve the error
_FINEST = 1e-13  # the tolerance that stands for 0, since rounding allows no less


class Solver(ABC):
    """`latest` is what was solved since the status was last asked for."""

    def __init__(self, form: Form, run: Run, start: Approximation | None) -> None:
        self.form, self.run, self.start, self.settings = form, run, start, form.task.settings
        self.tolerance = max(self.settings.tolerance, _FINEST)
        self.latest: Solved | None = None
        self.spent, self.lines = 0.0, singular_lines(form)

    @abstractmethod
    def work(self) -> Steps[str]:
        """Goes on from the state, and returns why training ends."""

    @abstractmethod
    def beginning(self) -> Piece:
        """What training starts from."""

    def halt(self) -> Halt:
        """What has stopped a march, other than the budget."""
        return Halt()

    def enough(self, system: System, target: float) -> Callable[[Array], float]:
        """Gauss-Newton stops when what is left is small beside the target, or beside the truncation error."""
        # Within a narrow band, a small error of a trajectory is a large one of the time that it spends there.
        form = self.form
        small = NEGLIGIBLE * (
            NEAR if form.trajectory is not None and form.features.smooth and form.features.met_band else 1
        )
        return lambda weights: (
            small * max(target, min(truncation_error(system.space, weights, system.scales), NEGLIGIBLE))
        )

    def richer(self, space: Space) -> tuple[int, ...]:
        """Two degrees more, since a symmetric solution has only every other one. Where that costs much, one in time."""
        sparing = None if self.measures else space.clock
        return tuple(degree + 2 - (axis == sparing) for axis, degree in enumerate(space.degrees))

    def examine(self, solved: Solved, fresh: bool = False) -> Steps[str | None]:
        """Take the gain of a steady solution or a slab. Returns why training ends, if it shows a fault.

        Only the first is searched for faults, and a `fresh` slab, in which other lines hold than in the one before.
        A slab's first try tells, which is long: in a short slab a pressure has a large gain too.
        """
        run, system, first = self.run, solved.linearization.system, not self.run.gain
        (mode, gain), window = tracked_mode(solved.linearization), system.window
        run.gain = gain if system.first else run.gain
        if not (first or fresh):
            return None
        earlier = run.pieces if window else []
        if system.staged:  # one instant does not show a start that is missing
            mode, gain = softest_mode(solved.linearization)
        piece = Piece(system.space.mesh, system.space.degrees, solved.weights, window)
        unstarted = free_at_start(system, mode, gain) if window else []
        free = self._named(replace(piece, weights=mode)) if window and gain > HUGE or unstarted else Freedom()
        free = replace(free, fields=unstarted or free.fields)
        if freedom := self._uncovered([piece]) or (replace(free, kind="lapse") if earlier else free):
            run.best, run.freedom = [*earlier, piece], freedom
            return "open"
        if not window or defects(solved).max() < NEAR or may_hide_a_layer(solved):
            return None
        rich = System(self.form, system.space.with_(degrees=self.richer(system.space)), system.level + 1, system.first)
        rich.set_window(window)
        for last in earlier[-1:]:
            rich.follow(last.space(self.form), last.weights, last.window or window)
        rich.scales, coarse = system.scales, rich.space.take(system.space, solved.weights)
        again = yield from gauss_newton(rich, coarse, self.enough(rich, self.tolerance), ITERATIONS)
        if not (check := compare(again, coarse, squared_residual(solved))).contradicted:
            return None
        run.best, run.verified = [*earlier, piece], replace(check, mode=np.zeros(0))
        return "contradicted"

    def conclude(self, check: Check, pieces: list[Piece], space: Space) -> str | None:
        """Take in a finished check of these richer pieces. Returns why training ends, if it does."""
        run = self.run
        check, scales = concluded(self.form, check, space.owners, run.scales)
        check = for_each_member(self.form, check, pieces, run.pieces)
        run.errors.append(check.measured if self.measures else check.error)
        # The first slab's conditions may lapse later on.
        if (len(pieces) > 1 or may_shock(self.form)) and len(run.errors) == 1 and (lacking := self._uncovered(pieces)):
            run.best, run.verified = pieces, replace(check, freedom=lacking)
            return "open"
        recent, earlier = run.errors[-STALLED:], run.errors[:-STALLED]
        met = run.errors[-1] < self.settings.tolerance
        if check.defects.max() > NEGLIGIBLE and not check.layered:  # no sound problem keeps missing its lines so far
            recent, earlier = run.errors[-1:], run.errors[:-1]
        stalled = not met and bool(earlier) and not min(recent) < min(earlier) / 2
        # Until the solution is resolved, a sound problem's gain may grow too.
        huge = self.form.clock is None and check.gain > self._huge and not run.sound
        run.growths = (run.growths + 1) * (
            check.gain > SEVERAL * max(run.gain, run.checked_gain, FAR) and not run.sound
        )
        run.checked_gain = max(run.checked_gain, check.gain)
        is_open = huge or run.growths > 1 and (met or stalled)
        if is_open or run.growths and met:
            check = replace(check, freedom=self._named(replace(pieces[0], weights=check.mode)))
        if np.isfinite(check.error):
            run.scales = scales
        contradicted = not met and check.contradicted
        if met or is_open or contradicted or check.error <= run.error or run.verified and run.verified.freedom:
            run.best, run.other, run.verified = pieces, run.pieces, replace(check, mode=np.zeros(0))
            if met and self.measures:
                run.best, run.other, run.verified = run.pieces, pieces, replace(run.verified, error=check.measured)
        if stalled and run.verified and np.isfinite(recent).all() and min(recent) > FAR * run.error:
            run.verified = replace(run.verified, error=min(recent))  # finer patches have shown that it was too hopeful
        endings = {"open": is_open, "met": met and not check.freedom}
        endings |= {"contradicted": contradicted, "stalled": stalled}
        return next((ending for ending, holds in endings.items() if holds), None)

    @property
    def measures(self) -> bool:
        """Whether the answer is to be the solution whose error was measured, and not the richer one that measured it.

        That takes errors some times smaller, which cost little in one or two coordinates, and much in more.
        """
        return self.form.dimension <= 2 and not self.run.width

    @property
    def _huge(self) -> float:
        """A constant's mode is free only to first order, so its gain stays lower."""
        return HUGE / FAR**2 if self.form.units else HUGE

    def _named(self, mode: Piece) -> Freedom:
        shares = shares_of(mode.space(self.form), mode.weights, self.run.scales)
        found = freedom_of(self.form, shares, self._function([mode]), mode.window)
        eigenvalue = self.form.units and not found.constants
        return replace(found, kind="repeated") if eigenvalue and found.kind == "other" else found

    def _uncovered(self, pieces: list[Piece]) -> Freedom:
        times = [time for piece in pieces for time in piece.window or ()]
        constants, window = constants_of(self.form, pieces[0].weights), (min(times), max(times)) if times else None
        fields, found = self._function(pieces), Freedom()
        # About a shock, or before one is found, the fields ripple, so a wave that is nearly at rest may seem to enter.
        ripples = bool(window and self.run.width) or may_shock(self.form) and not self.run.errors
        for share in (0, -NEGLIGIBLE, NEGLIGIBLE) if ripples else (0,):
            shift = torch.from_numpy(share * self.run.scales[: len(self.form.manifest.fields)])
            if not (found := uncovered(self.form.task, partial(_shifted, fields, shift), constants, window)):
                break
        return found

    def _function(self, pieces: list[Piece]) -> Fields:
        """It is made when it is first called, which most checks never do."""
        made = cache(lambda: in_double_precision(self.form, pieces, 0))
        return lambda points: made()(points)

    @property
    def may_refine(self) -> bool:
        rounds = self.settings.refine_rounds
        return self.settings.refine != "none" and (rounds is None or self.run.rounds < rounds)


def _shifted(fields: Fields, shift: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    return fields(points) + shift
