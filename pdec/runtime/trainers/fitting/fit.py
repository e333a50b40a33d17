"""The course of a fit: descend to a mode, look for better ones, enrich what is too poor, and check the patches."""

from dataclasses import dataclass, field, replace

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.estimation.freedom import Freedom
from pdec.runtime.estimation.homogeneity import free_factor
from pdec.runtime.inference.evidence import scatter
from pdec.runtime.solvers.newton import Steps
from pdec.runtime.trainers.fitting import search
from pdec.runtime.trainers.fitting.descent import Descent, Fit
from pdec.runtime.trainers.fitting.enriching import enriched
from pdec.runtime.trainers.fitting.forward import Forward
from pdec.runtime.trainers.fitting.marched import marched
from pdec.runtime.trainers.fitting.model import Model, Point
from pdec.runtime.trainers.fitting.posterior import field_errors
from pdec.runtime.trainers.fitting.unknowns import of_field
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, RIDGE, SEVERAL, USUAL_TOLERANCE


@dataclass
class Findings:
    """What is known of the fit beyond its values.

    `error` is the fields' numerical error. `differences` are each experiment's weights less those of the coarser
    solution, and `shift` is what they do to the parameters.
    """

    differences: dict[int, Array] = field(default_factory=dict)
    error: float = np.inf
    shift: Array = field(default_factory=lambda: np.zeros(0))
    modes: list[Fit] = field(default_factory=list)  # the others that are credible
    skewed: list[int] = field(default_factory=list)
    constrained: bool = False  # the lines also fix some of the unknowns, so that the fields are not solved for apart
    freedom: Freedom = field(default_factory=Freedom)
    failed: Forward | None = None  # whose own ending is the fit's


class Fitting:
    """`point` is where the fit stands, and `fit` the best linear model so far."""

    def __init__(self, model: Model, point: Point) -> None:
        self.model, self.point, self.findings = model, point, Findings()
        self.task = model.experiments[0].task
        self.kept: Fit | None = None
        self._may_search = False
        self.tolerance = max(self.task.settings.tolerance, RIDGE / NEAR)
        self.descent = Descent(model, max(self.tolerance, SEVERAL * NEAR))
        # Of the last comparison: the fields' statistical errors, the shift in standard deviations, and the step left.
        self._statistical, self._shifted, self._remaining = np.zeros(0), np.zeros(0), np.inf

    @property
    def fit(self) -> Fit | None:
        return self.kept or self.descent.latest

    def work(self) -> Steps[str]:
        """Returns why the fit ends."""
        if len(self.model.experiments) == 1 and not self._believes and (factor := free_factor(self.task)):
            self.findings.freedom = factor
            return "open"
        if not (point := (yield from self._first())):
            return self._ending("unsolved")
        model, descent = self.model, self.descent
        # Open fields have begun by following the readings, so a search would lead to the same mode.
        self._may_search = bool(model.inferred) and not any(sensor.binds for sensor in model.sensors)
        fit = yield from descent.descend(point)
        for turn in range(int(SEVERAL * FAR)):
            self.kept, descent.accuracy = fit, min(descent.accuracy, self._wanted(fit))
            coarse, rich = yield from model.verified(fit.point, descent.accuracy)
            self.findings.failed = self._failed
            if self._opened(fit.point):
                return (yield from self.work())
            if not turn and (rich is None or self._failed) and (better := (yield from self._begun_again(fit))):
                fit = better
                continue
            if rich is None:
                return self._ending("unsolved")
            richer = self._compared(fit, coarse, rich)
            fine = self._is_fine(richer)
            if not (better := (yield from self._improved(fit, coarse, richer, fine))):
                self._finish(richer, coarse)
                if not fine:
                    return self._ending("stalled")
                self.findings.failed = None
                return "met" if fit.settled or self._has_arrived(richer) else "unsettled"
            fit = better
        return "unsettled"

    def _improved(self, fit: Fit, coarse: Point, richer: Fit, fine: bool) -> Steps[Fit | None]:
        """The first of these that is called for: more steps, finer patches, a better mode, or richer unknowns."""
        model, descent = self.model, self.descent
        if refines := not (fine or self.findings.failed or descent.accuracy < NEGLIGIBLE * self.tolerance):
            descent.accuracy = min(descent.accuracy, max(self.findings.error, NEGLIGIBLE * descent.accuracy)) / SEVERAL
        if not self._has_arrived(richer) and (fit.settled or coarse.sizes != fit.point.sizes):
            return (yield from descent.descend(coarse, richer.linear))
        if not refines and self._may_search and (best := (yield from self._searched(fit, coarse, richer))):
            return best
        if not (point := coarse if refines else enriched(descent, replace(richer, point=coarse))):
            return None
        return (yield from descent.descend((yield from model.solve(point, descent.accuracy)) or coarse, richer.linear))

    def _begun_again(self, fit: Fit) -> Steps[Fit | None]:
        """Where the guesses are far off, the descent may not have left fields that no patches can follow."""
        descent, poor = self.descent, self._may_search and search.is_poor(self.descent, fit)
        if not (poor and (point := (yield from search.from_readings(descent, self.point, None)))):
            return None
        return min(fit, (yield from descent.descend(point)), key=lambda own: search.score(descent, own.point))

    def _ending(self, otherwise: str) -> str:
        return self.findings.failed.ending if self.findings.failed else otherwise

    @property
    def _failed(self) -> Forward | None:
        forwards = [own.forward for own in self.model.experiments if own.forward]
        return next((own for own in forwards if own.ending != "met"), None)

    @property
    def _believes(self) -> bool:
        manifest = self.task.manifest
        return bool(self.model.believed or manifest.unknown_functions or any(own.prior for own in manifest.fields))

    def _first(self) -> Steps[Point | None]:
        """The fields for the guesses or, if there are none, for constants that suit the readings."""
        # Along one coordinate a march costs little. In more, it waits until the start without it has failed.
        marches = len(self.task.coordinates) == 1 and self.model.earlier is None
        for _ in range(len(self.model.experiments) + 2):
            begun = (yield from self._marched(self.point)) if marches else self.point
            if point := (yield from self.model.solve(begun, self.descent.accuracy)):
                return point
            if not self._opened(self.point):
                if marches:
                    break
                marches = True
        failed = self._failed
        point = yield from search.from_readings(self.descent, self.point, None)
        self.findings.failed = None if point else failed
        return point

    def _marched(self, point: Point) -> Steps[Point]:
        states = []
        for experiment, state in zip(self.model.experiments, point.states, strict=True):
            states.append(state and ((yield from marched(experiment, state)) or state))
        return replace(point, states=states)

    def _opened(self, point: Point) -> bool:
        """Make unknowns of the fields of an experiment whose conditions leave them open, if there is one.

        So too if its lines hold only for some values of the unknowns, as those of an eigenvalue do.
        """
        endings = ("open", "contradicted") if len(point.values) else ("open",)
        for index, experiment in enumerate(self.model.experiments):
            if experiment.forward and experiment.forward.ending in endings:
                self.findings.constrained = experiment.forward.ending != "open"
                fields = experiment.forward.governed.fields
                added = [
                    own for field in fields for own in of_field(experiment.task, field, (index,), self.model.earlier)
                ]
                experiment.open(max(own.prior.mean.size for own in added))
                states = [*point.states[:index], None, *point.states[index + 1 :]]
                self.point = replace(point.with_unknowns([*point.held(), *added]), states=states)
                self.descent, self.kept = Descent(self.model, self.descent.accuracy), None
                return True
        return False

    def _compared(self, fit: Fit, coarse: Point, rich: Point) -> Fit:
        """The fit with the richer patches' residuals. Notes what their difference from the others does."""
        model, descent, findings = self.model, self.descent, self.findings
        changes = [a - b for a, b in zip(rich.residuals, coarse.residuals, strict=True)]
        descent.numerical = np.array([np.sqrt(np.mean(own**2)) for own in changes])
        linear = descent.adapted(descent.linear(rich, fit.tangent, fit.linear), None)[0] if rich.sizes else fit.linear
        findings.shift = linear.factor @ linear.response(changes)
        moved = field_errors(model, fit, findings.shift[:, None])[0].max(initial=0)
        findings.error = max([moved / 2, *(own.forward.run.error for own in model.experiments if own.forward)])
        self._statistical, self._shifted = field_errors(model, fit, linear.factor)[0], linear.response(changes)
        self._remaining = field_errors(model, fit, linear.step[:, None])[0].max(initial=0)
        return Fit(rich, fit.tangent, linear, fit.settled)

    def _is_fine(self, richer: Fit) -> bool:
        """Whether the numerical error is small beside the statistical one: in the fields, the readings and the fit."""
        linear = richer.linear
        shifted = self._shifted @ self._shifted > (1 + FAR * len(linear.priors)) / 2 / 2
        blurred = (SEVERAL * self.descent.numerical > linear.noise).any()
        blurred |= bool(linear.priors) and (self.descent.blur(linear) >= linear.noise).any()
        allowed = max(self.tolerance, self._statistical.min(initial=1) / 2)
        return self.findings.error < allowed and (self._is_exact(richer) or not (shifted or blurred))

    def _has_arrived(self, richer: Fit) -> bool:
        """Whether one linear step will do for the rest."""
        near = richer.linear.gain < FAR * (1 + SEVERAL * len(richer.linear.priors))
        return near or self._is_exact(richer) and self._remaining < NEAR

    def _is_exact(self, fit: Fit) -> bool:
        exact = self.descent.free & self.noiseless(fit)
        return all(own.given or exact[k] for k, own in enumerate(self.model.sensors))

    def noiseless(self, fit: Fit) -> Array:
        """The columns that the fit meets about as well as the tolerance asks. A loose one does not hide real noise."""
        limits = [FAR * own * self.descent.spreads for own in (min(self.tolerance, USUAL_TOLERANCE), self.tolerance)]
        return np.asarray(scatter(fit.linear)[0] < np.clip(SEVERAL * self.descent.numerical, *limits))

    def _searched(self, fit: Fit, coarse: Point, richer: Fit) -> Steps[Fit | None]:
        """A better mode, if there is one."""
        descent, findings, first = self.descent, self.findings, replace(richer, point=coarse)
        self._may_search = False
        findings.skewed = yield from search.skewed(descent, fit)
        doubtful = search.is_poor(descent, richer) or bool(findings.skewed and not fit.point.unknowns)
        best, *findings.modes = yield from search.modes(descent, first, doubtful)
        if best is first:
            return None
        findings.skewed = yield from search.skewed(descent, best)
        return best

    def _finish(self, richer: Fit, coarse: Point) -> None:
        """Take the last step on the richer patches, whose linear model is the posterior."""
        model, descent, rich = self.model, self.descent, richer.point
        tangent = model.tangent(rich) if rich.sizes else richer.tangent
        last = replace(richer, tangent=tangent, linear=descent.linear(rich, tangent, richer.linear))
        step = descent.bounded(last, 1.0)[0]
        self.kept = replace(last, point=model.measured(model.moved(rich, tangent, step)))
        pairs = enumerate(zip(rich.states, coarse.states, strict=True))
        self.findings.differences = {k: a.weights - b.on(a.space).weights for k, (a, b) in pairs if a and b}

    def _wanted(self, fit: Fit) -> float:
        """The fields' numerical error should be small beside their statistical one."""
        errors = field_errors(self.model, fit)[0]
        return float(np.clip(errors[errors > 0].min(initial=1) / SEVERAL, self.tolerance, 1))
