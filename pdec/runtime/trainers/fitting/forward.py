"""One experiment's governed fields for given unknowns, on patches that are refined as far as the fit needs.

The constants are among the weights, pinned by rows of their own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.models.approximation import Approximation
from pdec.runtime.models.patches.mesh import Mesh
from pdec.runtime.models.patches.series import Series
from pdec.runtime.models.patches.space import Space
from pdec.runtime.problem import Term
from pdec.runtime.refinement.patches import marking
from pdec.runtime.refinement.patches.continuation import ITERATIONS
from pdec.runtime.refinement.patches.seeding import first_mesh
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.joints import JumpRows
from pdec.runtime.residuals.patches.readers import Reader, Times
from pdec.runtime.residuals.patches.system import System
from pdec.runtime.solvers.newton import Solved, Steps, gauss_newton
from pdec.runtime.task import Task
from pdec.runtime.trainers.fitting.governed import Governed
from pdec.runtime.trainers.patches.pieces import Piece
from pdec.runtime.trainers.patches.starting import starting_weights
from pdec.runtime.trainers.patches.state import Run
from pdec.runtime.trainers.patches.steady import Steady
from pdec.runtime.tuning import NEAR, RIDGE

_PINNED = RIDGE**0.5  # fixed: a constant's scale, so small that it neither moves nor counts in an equation's scale
USABLE = "met", "finished", "stalled"  # the endings that leave a solution


@dataclass(frozen=True)
class State:
    """`weights` end in the constants' variables."""

    space: Space
    weights: Array
    level: int = 0  # of the quadrature
    scales: Array | None = None  # the fields' variations, once they have been solved for

    def on(self, space: Space) -> "State":
        return replace(self, space=space, weights=space.take(self.space, self.weights))


class HeldSystem(System):
    """The equations, and a last batch of rows that hold the constants. Those count as readings do, not as residuals."""

    def __init__(self, form: Form, space: Space, level: int) -> None:
        super().__init__(form, space, level)
        self.pins, part = list[JumpRows](), space.parts[-1]
        for cells in part.cells if form.units else ():
            jumps, local = [(0, rank) for rank in range(part.shape[1])], np.zeros((1, form.dimension))
            readers = [Reader(part, cells.patches, local, [(0,) * form.dimension], form.frame, Times())]
            parts = [Term("pins", 1)] * len(jumps), cells, Times(), readers, form.frame, False, 1 / _PINNED
            self.pins.append(JumpRows("data", *parts, axis=0, jumps=jumps))
        self.batches += self.pins
        self.ends = np.cumsum([0, *(np.prod(rows.shape) for rows in self.batches)]).tolist()


class _Refused(Exception):
    """A trial that is not worth pursuing."""


class Forward(Steady):
    """`ending` says why the last solve ended."""

    def __init__(self, task: Task, series: Sequence[Series]) -> None:
        self.governed = Governed(task)
        self.governed.series = series
        own = Task(self.governed, replace(task.settings, device="cpu", dtype="float64"), {})
        own.inferred = ()  # they are pinned, so whether they are determined is not for the forward problem to say
        form = Form(own)
        self.ending, self.first_scales = "", form.prior_scales.copy()
        self.first_scales[len(self.governed.fields) :] = _PINNED
        super().__init__(form, Run(self.first_scales), None)
        self.reach: dict[str, float] = {}  # the furthest argument of each series, as a share of its half range
        self._systems: dict[tuple, HeldSystem] = {}
        self._checks, self._most = False, np.inf

    def first(self, variables: Array, start: Approximation | None = None) -> State:
        """What the spec or an earlier solution suggests, on patches that can tell the unknown fields' wiggles apart."""
        form, mesh = self.form, first_mesh(self.form)
        degrees = marking.first_degrees(form.orders.max(axis=0), None)
        for one in self.governed.series:
            # A function of the fields may vary along any axis, and most of all in time.
            axes = one.axes or ([*range(form.dimension)] if form.manifest.time is None else [form.manifest.time])
            sizes = zip(axes, one.weights.shape if one.axes else [max(one.weights.shape)] * len(axes), strict=True)
            counts = {axis: 2 ** round(np.log2(size / 2 / degrees[axis])) for axis, size in sizes}
            cuts = [(axis, k / count) for axis, count in counts.items() if count > 2 for k in range(1, count)]
            mesh = mesh.overlaid(Mesh(form.dimension).split({0: cuts}), axes)
        space = Space(form.tilers, mesh, degrees, None)
        system = self.system(State(space, np.zeros(space.size)))
        weights = starting_weights(system, start)
        weights[space.size - len(variables) :] = variables
        return State(system.space, weights)

    def solve(self, state: State, accuracy: float, trial: float = 0) -> Steps[State | None]:
        """Refined until the indicators are content.

        A `trial` is given up if it fails, or needs that many times the weights.
        """
        self._checks, self._most = False, trial * state.space.size if trial else np.inf
        try:
            yield from self._worked(state, accuracy)
        except (_Refused, FloatingPointError):
            self.ending = "unsolved"
        return self._state(self.run.pieces[0], state.level) if self.ending in USABLE else None

    def verified(self, state: State, accuracy: float) -> Steps[tuple[State, State | None]]:
        """Refined until a richer solution agrees. Gives both; the check is in `run`."""
        self._checks, self._most = True, np.inf
        yield from self._worked(state, accuracy)
        run, level = self.run, self.run.verified.level if self.run.verified else state.level + 1
        return self._state(run.pieces[0], level - 1), self._state(run.best[0], level) if run.verified else None

    def system(self, state: State) -> HeldSystem:
        """The last two are kept, with their tables."""
        key = state.space.mesh, state.space.degrees, state.level
        if (system := self._systems.pop(key, None)) is None:
            self.release(1)
            system = HeldSystem(self.form, state.space, state.level)
        self._systems[key], system.scales, system.precise = system, self.run.scales, self.run.precise
        for rows in system.pins:
            rows.target = rows.read(state.weights)
        return system

    def release(self, kept: int = 0) -> None:
        for system in self._systems.values():
            system.kept = None
        self._systems = dict([*self._systems.items()][len(self._systems) - kept :])

    def _worked(self, state: State, accuracy: float) -> Steps[None]:
        run, self._begun = self.run, state
        self.settings, self.tolerance = replace(self.settings, tolerance=accuracy), accuracy
        piece = Piece(state.space.mesh, state.space.degrees, state.weights)
        scales = self.first_scales if state.scales is None else state.scales
        kept = {name: getattr(run, name) for name in ("caution", "rounds", "gain", "sound", "precise")}
        self.run = Run(scales, [piece], **kept)
        self.ending = yield from self.work()

    def _state(self, piece: Piece, level: int) -> State:
        spaces = [self._begun.space, *(own.space for own in self._systems.values())]
        known = next((own for own in spaces if (own.mesh, own.degrees) == (piece.mesh, piece.degrees)), None)
        weights = np.append(piece.weights[: len(piece.weights) - len(self._variables)], self._variables)
        return State(known or piece.space(self.form), weights, level, self.run.scales)

    @property
    def _variables(self) -> Array:
        return self._begun.weights[self._begun.space.size - len(self.form.units) :]

    def _system(self, space: Space, richer: bool = False) -> System:
        if space.size > self._most:
            raise _Refused
        level = max(self._begun.level, min(len(self.run.errors), 2)) + richer
        return self.system(State(space, np.pad(self._variables, (space.size - len(self._variables), 0)), level))

    def _solve(self, system: System, weights: Array) -> Steps[Solved]:
        if self._most == np.inf:
            return (yield from super()._solve(system, weights))
        solved = yield from gauss_newton(system, weights, self.enough(system, self.tolerance), ITERATIONS)
        if not solved.converged:
            raise _Refused
        return solved

    def _check(self, space: Space, rich: Space, scales: Array, square: Array) -> Steps[str | None]:
        """A large gain or a failure needs a check to say what is wrong."""
        if self._checks or self._most == np.inf and (self.run.failures or self._doubtful):
            return (yield from super()._check(space, rich, scales, square))
        return "met"

    def examine(self, solved: Solved, fresh: bool = False) -> Steps[str | None]:
        return (yield from super().examine(solved, fresh)) if self._checks or not self.run.gain else None

    def _rescale(self, space: Space, weights: Array, scales: Array) -> None:
        """At the guesses a field may be level but for rounding, which is no scale for it."""
        super()._rescale(space, weights, scales)
        self.run.scales = np.where(self.run.scales < RIDGE**0.5 * self.first_scales, self.first_scales, self.run.scales)

    def _probed(self, solved: Solved) -> Steps[str | Piece | None]:
        """A thin part is soft but not open, and may need QR. The patches are left as they are."""
        yield from ()
        run = self.run
        if run.gain < self._huge or not self._is_sound(solved) or run.precise:
            return None
        run.precise = True
        return run.pieces[0]

    @property
    def _doubtful(self) -> bool:
        return self.run.gain > 1 / NEAR and not self.ending

    @property
    def measures(self) -> bool:
        return False
