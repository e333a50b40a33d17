"""The second march, over the same slabs with higher degrees, whose difference to the first measures the error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.patches.accuracy import squared_residual
from pdec.runtime.estimation.patches.check import compare
from pdec.runtime.models.patches.mesh import Mesh
from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches import continuation, slabs
from pdec.runtime.refinement.patches.timeline import Timeline
from pdec.runtime.residuals.patches.readers import SAME_LENGTH, Window
from pdec.runtime.residuals.patches.system import System
from pdec.runtime.solvers.newton import Solved, Steps, gauss_newton
from pdec.runtime.trainers.patches.base import Solver
from pdec.runtime.trainers.patches.pieces import Piece, end_of
from pdec.runtime.trainers.patches.slab_systems import SlabSystems
from pdec.runtime.tuning import NEAR, NEGLIGIBLE, RIDGE, SEVERAL


@dataclass(frozen=True)
class RicherMarch:
    """`target` and `allowed` give the errors that the first march aimed at in a slab."""

    solver: Solver
    time: Timeline
    systems: SlabSystems
    target: Callable[[Window], float]
    allowed: Callable[[Window], slabs.Errors]

    def work(self) -> Steps[Space]:
        """Goes on from the run's richer slabs, and returns the last space. A slab that fails is taken in parts."""
        form, run, space = self.solver.form, self.solver.run, None
        before = run.richer[-1].space(form) if run.richer else None
        for piece, square, mesh in zip(run.pieces, run.residuals, self._meshes(), strict=True):
            assert piece.window is not None
            (first, last), stride = piece.window, 1.0
            while (done := ((now := end_of(run.richer, self.time.first)) - first) / (last - first)) < 1:
                space, until, may_part = piece.space(form, space), done + stride, stride > NEGLIGIBLE
                window = now, first + until * (last - first) if until < 1 - NEGLIGIBLE else last
                rich = replace(piece, mesh=mesh, degrees=self.solver.richer(space)).space(form, before)
                system = self.systems.system_for(rich, window, before, run.richer, True)
                part = slabs.restriction(space.parts[0].times, done, (window[1] - first) / (last - first))
                coarse = rich.take(space, piece.weights, part @ np.eye(len(part), rich.parts[0].times))
                solved = yield from self._solve(system, coarse, piece.window, may_part)
                if may_part and not solved.converged:
                    stride /= 2
                    continue
                stride *= 1 + (stride < 1 / SEVERAL)
                # Halving a shock's width takes half off its squared error.
                squares = 2 * squared_residual(solved) if run.width else square
                check = compare(solved, coarse, squares, self.time.shares(window)[0])
                self.solver.latest, before = solved, rich
                run.checking = run.checking + check if run.checking else check
                run.richer.append(Piece(rich.mesh, rich.degrees, solved.weights, window))
                run.richer_residuals.append(squared_residual(solved))
        assert before is not None
        return before

    def _meshes(self) -> list[Mesh]:
        """Where a factorization is dear, like slabs share one, on the overlay of their meshes."""
        form, pieces = self.solver.form, self.solver.run.pieces
        if form.dimension <= 2 or form.staged:
            return [piece.mesh for piece in pieces]
        groups = [(pieces[-1].mesh, [pieces[-1]])]
        for piece in reversed(pieces[:-1]):
            shared, members = groups[-1]
            lengths = (abs(last - first) for own in (piece, members[0]) for first, last in [own.window or (0, 0)])
            alike = piece.degrees == members[0].degrees and math.isclose(*lengths, rel_tol=SAME_LENGTH)
            overlay = shared.overlaid(piece.mesh, self.time.axes)
            if alike and len(overlay) <= min(2 * len(piece.mesh), (1 + 1 / SEVERAL) * len(members[0].mesh)):
                groups[-1] = overlay, [*members, piece]
            else:
                groups.append((piece.mesh, [piece]))
        return [mesh for mesh, members in reversed(groups) for _ in members]

    def _solve(self, system: System, coarse: Array, window: Window, may_part: bool) -> Steps[Solved]:
        """What the iteration leaves must be far below the first march's errors, or it would be as large as they are."""
        target = self.target(window)
        small = NEGLIGIBLE * min(self.allowed(window).time, target) if system.staged else NEAR * target
        solved = yield from gauss_newton(system, coarse, lambda _: max(small, RIDGE), SEVERAL)
        if solved.converged or may_part and system.staged:
            return solved
        enough = self.solver.enough(system, target)
        if may_part:  # which costs less than continuation, and also helps where the residual jumps with the weights
            return (yield from gauss_newton(system, solved.weights, enough, continuation.ITERATIONS))
        return (yield from continuation.solve(system, solved.weights, enough))
