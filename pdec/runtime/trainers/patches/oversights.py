"""What a march may learn too late: growth, short waves, a layer or a shock, which its earlier slabs did not allow for.

Each test says whether the march must begin again, and if so has set the run to do better.
"""

from dataclasses import dataclass

import numpy as np

from pdec.runtime.models.patches.space import Space
from pdec.runtime.refinement.patches import viscosity
from pdec.runtime.refinement.patches.disturbances import fed_layers, may_grow_unseen, missed_rate
from pdec.runtime.refinement.patches.timeline import Timeline
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.trainers.patches.slab_systems import SlabSystems
from pdec.runtime.trainers.patches.state import Run
from pdec.runtime.tuning import NEAR, ROUGH, SEVERAL


@dataclass(frozen=True)
class Oversights:
    """`degrees` are those that the march begins with."""

    form: Form
    run: Run
    time: Timeline
    systems: SlabSystems
    degrees: tuple[int, ...]

    def growth(self) -> bool:
        """Whether a slab of the finished march was too long, as tested early, midway and at the end."""
        run, time, rate = self.run, self.time, 0.0
        if run.richer or run.errors or run.width or not (run.suspect or may_grow_unseen(self.form)):
            return False
        if not len(self.form.frame.space) and run.suspect and run.growth > SEVERAL >= run.known_growth:
            return True
        windows = [piece.window for piece in run.pieces if piece.window]
        shares = [0, *(time.shares(window)[2] for window in windows)]
        for place in np.interp([ROUGH, 1 / 2, 1], shares, range(len(shares))).tolist():
            piece = run.pieces[index := min(int(place), len(windows) - 1)]
            slab = piece.space(self.form), piece.weights, windows[index]
            rate = max(rate, missed_rate(self.form, *slab, place - index, self.systems.scales(run.seen), run.suspect))
        if rate <= run.rate:
            return False
        run.rate = rate
        if len(time.axes) <= 1:  # where it is cheap, the mode's seed is resolved from the start
            run.caution = max(run.caution, min(np.exp(rate * time.duration), NEAR**-2))
        return True

    def waves(self, space: Space, count: float) -> bool:
        """Whether waves can grow that the patches are too wide for."""
        axes = self.form.frame.space
        if count <= self.run.wave or (np.pi * count * space.parts[0].tiling.width <= space.degrees)[:, axes].all():
            return False
        self.run.wave = count
        self.time.follow_waves(count, self.degrees)
        return True

    def source(self, space: Space, excess: float) -> bool:
        """The same for the waves of a source, whose unresolved part could add up to `excess` allowances."""
        counts = space.degrees / (np.pi * space.parts[0].tiling.width.max(axis=0))
        return excess > 1 and self.waves(space, 2 * counts[self.form.frame.space].min())

    def layers(self, solved: Solved) -> bool:
        """The same for a layer that a condition feeds."""
        return self.time.follow_layers(solved.linearization.system.space.mesh, fed_layers(solved.linearization))

    def shock(self, solved: Solved) -> bool:
        """Whether a shock has just formed, which needs viscosity."""
        run, widths = self.run, solved.linearization.system.space.parts[0].tiling.width[:, self.form.frame.space]
        if run.width or not viscosity.may_shock(self.form) or widths.min() > viscosity.FIRST_WIDTH:
            return False
        run.viscosity, run.width = viscosity.viscosity_matrix(solved), viscosity.FIRST_WIDTH
        viscosity.add_viscous_reads(self.form)
        self.systems.release()
        return True
