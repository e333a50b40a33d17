"""What can honestly be said of a finished run, and which line to look at when it has not converged."""

import math
from dataclasses import dataclass, field, replace

from pdec.errors import Diagnostic
from pdec.runtime.estimation.equations import equation_line
from pdec.runtime.estimation.freedom import Freedom
from pdec.runtime.estimation.halts import Halt
from pdec.runtime.estimation.places import place_of
from pdec.runtime.estimation.remarks import NEARLY_FREE, REMARKS, RESCALE
from pdec.runtime.records import record
from pdec.runtime.results import Verdict
from pdec.runtime.task import Task
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, ROUGH, SEVERAL, USUAL_TOLERANCE

_FIT_FOUND = "the best fit to the readings was found; the estimate leaves out the error that their noise causes"


@record("Misfit")
@dataclass(frozen=True)
class Misfit:
    """What is left of a term, relative to its scale. For readings, `scatter` is in their own units."""

    name: str
    kind: str  # its block's, or "anchor" if it fixes a value or the starting state
    line: int
    size: float
    scatter: float = 0.0
    noise: float | None = None
    count: int = 0


@dataclass(frozen=True)
class Evidence:
    """What is known of a solution of either kind. `error` is None if it could not be estimated."""

    error: float | None = None
    residual: float = math.inf  # of the equations and conditions, relative to their scales
    misfits: list[Misfit] = field(default_factory=list)
    freedom: Freedom = field(default_factory=Freedom)
    only_zero: bool = False
    scatter_matters: bool = False  # most of the error comes from readings that state no noise
    reached: float | None = None  # the time up to which there is a solution, if that is short of the end
    halt: Halt = field(default_factory=Halt)  # why there is none beyond
    improving: bool = True  # whether the error was still falling
    narrow: int | None = None  # a line with a feature that passes between the points, if that is the largest error
    remarks: list[str] = field(default_factory=list)  # on the problem's other solutions


def judge(task: Task, found: Evidence, ending: str) -> Verdict:
    verdict = _verdict(task, found, ending)
    remarks = [_note(task, equation_line(task, 0), *REMARKS[remark]) for remark in found.remarks]
    lost = ending in ("stalled", "unsolved", "contradicted") and verdict.error is None and not found.freedom
    return replace(verdict, notes=[*verdict.notes, *remarks, *(_no_limit(task) if lost else ())])


def _verdict(task: Task, found: Evidence, ending: str) -> Verdict:
    error, stop = math.inf if found.error is None else found.error, _STOPS.get(ending, ending)
    # Two solutions that differ by much of their own variation are both lost, and say nothing of each other's error.
    estimate = error if error < max(SEVERAL * ROUGH, task.settings.tolerance) else None
    # Until the equations nearly hold, neither what they leave free nor what they make of the readings means much.
    settled = ending in ("open", "met", "limited") or found.residual < NEAR
    unstarted = bool(task.manifest.unstarted and found.freedom)
    notes = _left_open(task, found.freedom) if settled or found.freedom.certain or unstarted else []
    if notes := _only_zero(task) if found.only_zero and found.reached is None and not unstarted else notes:
        return Verdict(False, notes[0].message, None, notes)
    if found.reached is not None and ending != "contradicted":
        return _stopped_short(task, found, ending)
    if found.narrow is not None and not error < task.settings.tolerance:
        message = "a feature of this line is too narrow for the points that could be placed"
        hint = "widen it, or state it as a jump or a condition; if the budget ran out, allow more time"
        return Verdict(
            False, f"{stop}, with a narrow feature unresolved", None, [_note(task, found.narrow, message, hint)]
        )
    unexplained = _unexplained_readings(task, found, error)
    if unexplained and (settled or error < task.settings.tolerance or ending in ("stalled", "unsolved")):
        return Verdict(False, unexplained[0].message, estimate, unexplained)
    if error < task.settings.tolerance and not found.freedom:
        noisy = any(misfit.noise for misfit in found.misfits)
        return Verdict(True, _FIT_FOUND if noisy else "the estimated error is below the tolerance", error, [])
    if ending == "limited":
        notes = _smoothest(task, error)
        return Verdict(False, notes[0].message, estimate, notes)
    state = "before the error could be estimated" if found.error is None else "with an error too large to estimate"
    state = state if math.isfinite(found.error or 0) else "and the residual is not finite"
    state = state if estimate is None else f"at an estimated error of {error:.1e}"
    notes = _largest(task, found, "slow" if not found.improving and ending in ("seconds", "steps") else ending)
    return Verdict(False, stop if ending in ("unsolved", "contradicted") else f"{stop}, {state}", estimate, notes)


def _stopped_short(task: Task, found: Evidence, ending: str) -> Verdict:
    place = place_of(task, {task.time or 0: found.reached or 0.0})
    notes = _largest(task, found, ending)
    if not (found.halt.kind or found.misfits and notes or ending == "interrupted"):
        hint = _REMEDIES.get(ending, "try a looser tolerance, or a shorter span")
        notes = [_note(task, equation_line(task, 0), f"this equation was solved only as far as {place}", hint)]
    return Verdict(
        False, f"{_STOPS.get(ending, ending)}, with the solution followed only as far as {place}", None, notes
    )


_REMEDIES = {
    "seconds": "allow more time, or a looser tolerance",
    "steps": "allow more time, or a looser tolerance",
    "slow": "the error falls too slowly for more time to help, as at a singular point; accept a looser tolerance",
    "finished": "allow more rounds of refinement, or a looser tolerance",
    "rounding": RESCALE,
    "unsolved": "these lines may have no solution; if they have one, add a `guess` that is near it",
}
_STOPS = {
    "seconds": "the time budget ran out",
    "steps": "the step budget ran out",
    "interrupted": "interrupted",
    "finished": "the last round ended",
    "stalled": "training stalled",
    "memory": "a finer solution would not fit in memory",
    "lost": "the steps in time shrank to nothing",
    "shock": "the solution forms a shock, which could not be made narrower in the time allowed",
    "kink": "the solution has a kink or a jump, which could not be made narrower",
    "unsolved": "training stalled with no solution in sight",
    "contradicted": "training stalled on lines that cannot all hold",
    "rounding": "the problem is so ill-conditioned that rounding in double precision limits the accuracy",
    "open": "training stalled",
    "met": "the error carried from one time window to the next could not be made smaller",
}


def _unexplained_readings(task: Task, found: Evidence, error: float) -> list[Diagnostic]:
    """Readings that miss the solution by more than their stated noise or, with none stated, by enough to matter."""
    notes = []
    for misfit in (misfit for misfit in found.misfits if misfit.kind == "data"):
        message = (
            f"the readings of `{misfit.name.removeprefix('data_')}` scatter about the solution by {misfit.scatter:.2g}"
        )
        if misfit.noise and misfit.scatter > misfit.noise * (1 + 2 / FAR + SEVERAL / math.sqrt(misfit.count)):
            hint = "the noise is larger than stated, or the equation does not describe these readings"
            notes.append(_note(task, misfit.line, f"{message}, but their noise is {misfit.noise:g}", hint))
        elif not misfit.noise and misfit.size > FAR * max(task.settings.tolerance or USUAL_TOLERANCE, found.residual):
            hint = f"if that is measurement noise, add `noise {misfit.scatter:.2g}`; if not, check the equation"
            notes.append(_note(task, misfit.line, message, hint))
        elif not misfit.noise and found.scatter_matters and error > task.settings.tolerance > 0:
            hint = f"add `noise {misfit.scatter:.2g}` to accept the error that this causes"
            notes.append(_note(task, misfit.line, message, hint))
    return notes


def _note(task: Task, line: int, message: str, hint: str) -> Diagnostic:
    return Diagnostic(message, task.span(line), hint, "note")


def _no_limit(task: Task) -> list[Diagnostic]:
    """The usual reason why training stalls on an unbounded range, which no setting can mend."""
    message = "each field must level off as `{}` goes to infinity, or have its slope there stated"
    hint = "if one grows otherwise or keeps oscillating, subtract that part by hand, or take a finite range"
    return [_note(task, c.line, message.format(c.physical), hint) for c in task.coordinates if any(c.unbounded)][:1]


def _only_zero(task: Task) -> list[Diagnostic]:
    hint = "add a source, a condition that is not zero, or one such as `integral(u^2) = 1`; a `guess` picks a branch"
    return [_note(task, equation_line(task, 0), "only the trivial solution, zero everywhere, was found", hint)]


def _left_open(task: Task, found: Freedom) -> list[Diagnostic]:
    smoothed = any(entry.coefficient for entry in task.manifest.fields)
    if not found or (smoothed and not found.constants and not found.certain):
        return []
    notes = []
    for entry in (entry for entry in task.inferred if entry.name in found.constants):
        hint = "measure something that depends on it, or make it a `const`"
        what = "the readings do" if task.readings else "the spec does"
        notes.append(_note(task, entry.line, f"{what} not determine `{entry.name}`", hint))
    if not notes:
        names = ", ".join(f"`{task.manifest.fields[field].name}`" for field in found.fields)
        if found.kind in NEARLY_FREE:
            message, hint = NEARLY_FREE[found.kind]
            return [_note(task, equation_line(task, found.fields[0]), message.format(u=names), hint)]
        kind, hint = _FREEDOMS[found.kind]
        first = task.manifest.fields[found.fields[0]].name
        time = next((c.physical or c.name for c in task.coordinates if c.kind == "time"), "")
        message = f"the conditions leave {names} open{kind}"
        notes.append(_note(task, equation_line(task, found.fields[0]), message, hint.format(u=first, t=time)))
    return notes


_FREEDOMS = {
    "constant": (": any constant can be added", "fix the value of `{u}` at one point, or its integral"),
    "rigid": (": any rigid motion can be added", "hold the body in place with conditions on its displacement"),
    "start": (": nothing fixes the starting state", "add an initial condition for `{u}`"),
    "velocity": (": nothing fixes the initial velocity", "add an initial condition for `{u}_{t}`"),
    "boundary": (
        ": part of the boundary lacks a condition",
        "state what holds on every face and hole, even `dn({u}) = 0`",
    ),
    "lapse": (" for part of the time", "a line that holds earlier has ended by then: say what holds after it"),
    "factor": (": any multiple fits as well", "fix the value of `{u}` at one point, or give a flux"),
    "other": ("", "this equation needs one more condition on `{u}`, or is not well posed with these"),
}


def _smoothest(task: Task, error: float) -> list[Diagnostic]:
    hint = f"it is the smoothest that fits them; another as plausible differs by {error:.1e}"
    return [
        _note(task, entry.line, f"the readings do not determine `{entry.name}` to the tolerance", hint)
        for entry in task.manifest.fields
        if entry.coefficient
    ]


def _largest(task: Task, found: Evidence, ending: str) -> list[Diagnostic]:
    """The lines that are furthest from holding."""
    if not task.settings.tolerance or ending == "interrupted":
        return []
    if found.halt.kind:
        return [_note(task, found.halt.line or equation_line(task, 0), *found.halt.words(task))]
    misfits = [m for m in found.misfits if m.kind not in ("data", "smoothness")]
    by_line: dict[int, Misfit] = {}
    for misfit in sorted(misfits, key=lambda misfit: -misfit.size):
        by_line.setdefault(misfit.line, misfit)
    worst = list(by_line.values())[:SEVERAL]
    if ending == "contradicted":
        hint = "it contradicts other lines: look for a condition that is given twice, or sources that do not balance"
    elif ending == "stalled" and worst and worst[0].size > SEVERAL * NEAR:
        hint = "the lines may contradict each other, or the solution may be too sharp to resolve"
    else:
        hint = _REMEDIES.get(ending, "try a looser tolerance")
        worst = worst[:1]
        if not worst or worst[0].size < NEAR * task.settings.tolerance:
            return [
                _note(task, equation_line(task, 0), "the solution of this line is not resolved finely enough", hint)
            ]
    return [
        _note(task, misfit.line, f"this line is still missed by {misfit.size:.1e} of its scale", hint)
        for misfit in worst
        if misfit.size > NEGLIGIBLE * worst[0].size
    ]
