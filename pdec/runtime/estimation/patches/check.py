"""What the comparison of a solution with a richer one shows, slab by slab and in all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.freedom import Freedom
from pdec.runtime.estimation.patches.accuracy import (
    Moments,
    field_moments,
    lowered,
    moments,
    remainder,
    squared_residual,
    yardsticks,
)
from pdec.runtime.estimation.patches.defects import defects, may_hide_a_layer, spikes
from pdec.runtime.estimation.patches.posedness import tracked_mode
from pdec.runtime.estimation.verdict import Evidence, Misfit
from pdec.runtime.records import record
from pdec.runtime.residuals.patches.form import Form
from pdec.runtime.residuals.patches.hidden import hidden
from pdec.runtime.solvers.newton import Solved
from pdec.runtime.tuning import FAR, NEAR, USUAL_TOLERANCE


@record("patch check")
@dataclass(frozen=True)
class Check:
    """`solution` and `difference` are of the richer solution, and of its difference to the other.

    `squares` are the two solutions' squared residuals, and `defects` has an entry for each line of the spec. `mode` is
    the first slab's softest. From `error` on, the rest is filled in when the last slab has been added.
    """

    solution: Moments
    difference: Moments
    squares: Array
    defects: Array
    level: int  # of the quadrature
    layered: bool = False  # a layer may hide in the patches that miss their lines most
    mode: Array = field(default_factory=lambda: np.zeros(0))
    gain: float = 0.0
    slack: float = 0.0  # the relative step that is still due along the mode
    rounding: float = 0.0  # the share of the slack that is due to double precision
    deviations: dict[str, float] = field(default_factory=dict)  # by how much each eigenvalue differs
    unseen: Array = field(default_factory=lambda: np.zeros(1))  # for each line, the error from between the points
    earlier: Sequence[float] = (0.0, 0.0)  # an earlier check's estimate, and the most that the error has fallen since
    error: float = math.inf  # of the richer solution, by extrapolation
    measured: float = math.inf  # the error of the other, which the difference shows directly
    factors: Sequence[float] = (1.0, 1.0)  # those two errors, over the difference
    amplified: bool = False  # the difference has grown far beyond the residual, as it does in chaos
    only_zero: bool = False
    freedom: Freedom = field(default_factory=Freedom)

    def __add__(self, other: "Check") -> "Check":
        names = "solution", "difference", "squares", "defects", "unseen"
        sums = {name: getattr(self, name) + getattr(other, name) for name in names}
        return replace(self, **sums, layered=self.layered or other.layered)

    @property
    def contradicted(self) -> bool:
        """Whether the error is that of lines that are missed, and by just as much in both spaces."""
        same = math.isclose(*self.squares[:, 0], rel_tol=NEAR)
        return bool(same and not self.layered and self.defects.max() > NEAR**2 and np.isfinite(self.squares).all())

    def evidence(self) -> Evidence:
        lines = np.flatnonzero(self.defects > 0).tolist()
        misfits = [Misfit("", "equation", line, float(self.defects[line])) for line in lines]
        error, residual = self.error, self.squares[1, 1] ** 0.5
        return Evidence(
            error if math.isfinite(error) else None,
            float(residual),
            misfits,
            self.freedom,
            self.only_zero,
            narrow=int(self.unseen.argmax()) if self.unseen.max() >= min(self.error, 1) > 0 else None,
        )


def compare(rich: Solved, coarse: Array, coarse_squares: Array, share: float = 1.0) -> Check:
    """`coarse` is the other solution's weights in the richer space. `share` is this slab's of the whole time."""
    system, missed = rich.linearization.system, defects(rich, share)
    solution, difference = (
        field_moments(system, rich.weights, share),
        moments(system.space, rich.weights - coarse, share),
    )
    squares = share * np.array([coarse_squares, squared_residual(rich) if rich.converged else [math.inf] * 2])
    layered = bool(missed.max() > share * NEAR**2) and may_hide_a_layer(rich)
    check = Check(solution, difference, squares, missed, system.level, layered, unseen=np.zeros_like(missed))
    for line, error in hidden(rich.linearization, rich.weights).lines.items():
        check.unseen[line] = share * error
    if system.form.features.met_band:  # what a band leaks is then no more than a sign that it is out of place
        check.unseen[:] = np.maximum(check.unseen, FAR**2 * missed)
    check.defects[:] = np.maximum(missed, spikes(rich, share))
    check.unseen[[*system.form.features.unresolved]] = 1
    if not (system.first and rich.converged):
        return check
    mode, gain = tracked_mode(rich.linearization)
    change = rich.linearization.times(mode) * (not system.staged)  # whose rows are not at their least
    return replace(check, mode=mode, gain=gain, slack=float(abs(change @ rich.residual)) * gain**2)


def concluded(form: Form, check: Check, owners: Array, before: Array) -> tuple[Check, Array]:
    """The check with its estimate, and what each field's error is measured against. Constants keep their scales."""
    if not np.isfinite([*check.squares.ravel(), *check.defects, *check.difference.sizes(owners)]).all():
        return check, before
    differences, sizes = check.difference.sizes(owners), check.solution.sizes(owners)
    # Errors that the problem has amplified, as chaos does, need not fall as the residual does.
    amplified = form.clock is not None and (differences / before).max() > min(
        FAR**2 * check.squares[0, 1] ** 0.5, 1 / FAR
    )
    left = lowered(remainder(*check.squares[:, 0]), (differences / before).max(), *check.earlier)
    left = max(left, float(amplified))
    errors, factors = differences * left, (left, 1 + max(left, 1 / 2))
    scales, fields = yardsticks(form, check.solution.spreads(owners), sizes, errors), slice(len(form.manifest.fields))
    scales[fields.stop :] = before[fields.stop :]
    # Two solutions can agree and both be wrong, if there is a residual that neither of them can remove.
    coarse, rich = check.squares[:, 1]
    lasting = min(rich**0.5, 1.0) if rich > (1 - 1 / FAR) * coarse else 0.0
    rounding = np.finfo(float).eps * (sizes / scales)[fields].max()  # of the values themselves
    error = max((errors / scales).max() + check.slack, check.defects.max(), check.unseen.max(), lasting, rounding)
    measured = max(error, (differences / scales).max() * factors[1] + check.slack)
    only_zero = (sizes <= np.minimum(FAR * errors, USUAL_TOLERANCE * form.prior_scales))[fields].all()
    check = replace(check, amplified=bool(amplified), only_zero=bool(only_zero and check.defects.max() < NEAR))
    return replace(check, error=float(error), measured=float(measured), factors=factors), scales
