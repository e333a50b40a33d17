"""How wrong a model is, judged on points that it was not trained on.

One nearly undamped Gauss-Newton step on those points predicts the change that would remove the residual. That change,
in the fields, is the error. The same factorisation shows what the terms leave free, and what noise does to constants.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from pdec.runtime.balance import VALUE_EMPHASIS
from pdec.runtime.freedom import Freedom, Watched
from pdec.runtime.lab import X, log
from pdec.runtime.least_squares import LeastSquares
from pdec.runtime.model import Model, linear_change
from pdec.runtime.objective import Multipliers, Objective, term_key
from pdec.runtime.records import record
from pdec.runtime.rows import Points, PointSet
from pdec.runtime.scene import Scene

_DAMPING = X("edamp", 1e-11)
_READINGS_EASED = 0.3  # the step leans less on readings than training does, so it shows any bending toward them
_MARGIN = 1.5
_UNREPRESENTED = X("left", 0.2)  # share of the residual that no step removes which is counted as error


@record
@dataclass(frozen=True)
class Misfit:
    """What is left of a term after the step, relative to its scale. For readings, `scatter` is in their own units."""

    name: str
    kind: str
    line: int
    size: float
    scatter: float = 0.0
    noise: float | None = None
    count: int = 0


@record
@dataclass(frozen=True)
class Assessment:
    """Tensors hold one root mean square a field, in its own units."""

    means: Tensor
    spreads: Tensor
    own: Tensor  # the error made on this window
    total: Tensor  # with the error that it inherited
    statistical: Tensor  # from the scatter of readings that state no noise
    unrepresented: float
    residual: float
    correction: Tensor  # the step that removes `total`
    misfits: list[Misfit]
    freedom: Freedom
    constant_errors: dict[str, float]
    constant_deviations: dict[str, float]


@record
@dataclass(frozen=True)
class Solved:
    model: Model
    assessment: Assessment


def relative_errors(pieces: list[Solved], first_scales: Tensor, tolerance: float, part: str = "total") -> Tensor:
    """Each field's error over its variation on all these windows. With `own`, just the last window's own error."""
    shares = first_scales.new_tensor([p.model.window[1] - p.model.window[0] if p.model.window else 1 for p in pieces])
    shares = (shares / shares.sum()).to(first_scales.dtype)
    found = [piece.assessment for piece in pieces]

    def mean(values: list[Tensor]) -> Tensor:
        return (shares[:, None] * torch.stack(values)).sum(0)

    middle = mean([a.means for a in found])
    variation = mean([a.spreads**2 + (a.means - middle).abs() ** 2 for a in found]).sqrt()
    error = found[-1].own if part == "own" else mean([a.total**2 + a.statistical**2 for a in found]).sqrt()
    # A field is constant if its variation is both negligible and no more than its error.
    constant = (variation < 5 * error) & (variation < 0.1 * (tolerance or 1e-4) * first_scales) | (variation == 0)
    unrepresented = found[-1].unrepresented if part == "own" else max(a.unrepresented for a in found)
    relative = _MARGIN * error / torch.where(constant, first_scales, variation)
    return (relative**2 + unrepresented**2).sqrt().nan_to_num(math.inf, math.inf)


def assess(
    scene: Scene,
    model: Model,
    sets: list[PointSet],
    multipliers: Multipliers,
    anchors: set[str],
    trust: float,
    probe: Points,
    previous: Solved | None,
) -> Assessment:
    """`anchors` are the terms that fix values, and `trust` is the factor that training has on the readings."""
    noisy = trust < 1
    objective = Objective(sets, _with_readings(scene, multipliers, _READINGS_EASED if noisy else 1))
    rows, jacobian = objective.linearize(model)
    sound = bool(rows.isfinite().all() and jacobian.sum().isfinite())
    rows, jacobian = (rows, jacobian) if sound else (rows.nan_to_num(0, 0, 0), jacobian.nan_to_num(0, 0, 0))
    system = LeastSquares(jacobian)
    system.factor(_DAMPING)
    own = total = -system.solve(rows)
    if previous is not None:
        total = -system.solve(rows - _inherited(scene, objective, previous))

    values = model.fields(scene.problem, probe.at)
    changes = [linear_change(model, step, lambda m: m.fields(scene.problem, probe.at)) for step in (own, total)]
    means = (probe.weights[:, None] * values).sum(0)
    spreads = _rms(values - means, probe.weights)
    errors = [_rms(change, probe.weights) + (0 if sound else math.inf) for change in changes]
    left = rows + jacobian @ own
    misfits = _misfits(scene, objective, left, anchors, trust * (_READINGS_EASED if noisy else 1))

    watched = Watched(scene, model, probe)
    owners = watched.owners
    inverse = system.inverse_times(watched.jacobian.T)
    spread, unstated = _scatter_effects(objective, jacobian @ inverse, misfits)
    statistical = torch.stack([unstated[owners == field].norm() for field in range(len(means))])
    if noisy:
        system = LeastSquares(Objective(sets, _with_readings(scene, multipliers, 1 / trust)).linearize(model)[1])
        system.factor(_DAMPING)
        inverse = system.inverse_times(watched.jacobian.T)

    constants = model.constants(scene.problem)
    slopes = linear_change(model, torch.ones_like(own), lambda m: _constants(scene, m)).abs()
    moved = own[model.weight_count :].abs() * slopes
    deviations = ((spread[owners >= len(means)] * slopes) ** 2 + moved**2).sqrt()
    return Assessment(
        means=means,
        spreads=spreads,
        own=errors[0],
        total=errors[1],
        statistical=statistical,
        unrepresented=_unrepresented(objective, left, misfits, _inflation(scene, model, spreads), float((errors[0] / spreads).nan_to_num(0, 0).max() / (rows - left).norm())),
        residual=math.hypot(*(size for b, _, size in objective.by_term(rows) if b.kind not in ("data", "smoothness"))),
        correction=total,
        misfits=misfits,
        freedom=watched.freedom(system, inverse),
        constant_errors=dict(zip(constants, moved.tolist(), strict=True)),
        constant_deviations=dict(zip(constants, deviations.tolist(), strict=True)),
    )


def _unrepresented(objective: Objective, left: Tensor, misfits: list[Misfit], inflation: float, gain: float) -> float:
    """The error that no step removes. A residual counts by its mean size, since a narrow spike does little harm."""
    pairs = zip(objective.sets, objective.by_set(left), strict=True)
    means = [float(rows.norm(dim=0) @ s.points.weights.sqrt()) for s, rows in pairs if s.block.kind == "equation"]
    shares = {"anchor": X("anchor", 0.3), "condition": 0.02, "interface": 0.02}
    log("      unrep", means, [(m.name, f"{m.size:.1e}") for m in misfits])
    gain = min(max(gain, _UNREPRESENTED / 10), _UNREPRESENTED * inflation)
    return math.hypot(gain * math.hypot(*means), *(m.size * shares.get(m.kind, 0) * inflation for m in misfits))


def _inflation(scene: Scene, model: Model, spreads: Tensor) -> float:
    """Rows are relative to the outputs' scales, which behind a hard constraint can far exceed the fields' own."""
    layout = scene.task.manifest["layout"]
    shaped = layout.get("given", []) + (layout.get("lifted", []) if model.hard else [])
    pairs = zip(layout["outputs"], model.scales.tolist(), strict=True)
    sizes = [(scale, max(float(spreads[o["field"]]), 0.01 * o["scale"])) for o, scale in pairs if o["field"] in shaped]
    return max([1.0, *(scale / spread for scale, spread in sizes)])


def _with_readings(scene: Scene, multipliers: Multipliers, factor: float) -> Multipliers:
    keys = {term_key(block, term) for block in scene.of_kind("data", "smoothness") for term in block.terms}
    return {key: value * factor if key in keys else value for key, value in multipliers.items()}


def _rms(values: Tensor, weights: Tensor) -> Tensor:
    return (weights @ values.abs().square()).sqrt()


def _constants(scene: Scene, model: Model) -> Tensor:
    values = model.constants(scene.problem).values()
    return torch.stack([*values]) if values else model.variables


def _inherited(scene: Scene, objective: Objective, previous: Solved) -> Tensor:
    """The rows by which the last window's correction would move this window's starting state."""
    parts = []
    for points, factors in zip(objective.sets, objective.factors, strict=True):
        shift = torch.zeros_like(factors)
        if points.block.kind == "handover":
            plain = scene.before_handover(points.block, points.points.at)
            shift = linear_change(previous.model, previous.assessment.correction, plain.values)
        parts.append((shift * factors).T.flatten())
    return torch.cat(parts)


def _misfits(scene: Scene, objective: Objective, left: Tensor, anchors: set[str], trust: float) -> list[Misfit]:
    pairs = zip(objective.sets, objective.by_set(left), objective.factors, strict=True)
    unscaled = {points.block.name: rows / factors for points, rows, factors in pairs if points.block.kind == "data"}
    readings = sum(rows.numel() for rows in unscaled.values())
    unfitted = readings / max(readings - len(scene.task.inferred), 1)
    found = []
    for block, term, size in objective.by_term(left):
        if block.kind == "data":
            scatter = float(unscaled[block.name].square().mean() * unfitted) ** 0.5
            found.append(Misfit(term.name, "data", term.line, size / trust, scatter, block.noise, len(unscaled[block.name][0])))
        elif term_key(block, term) in anchors:
            found.append(Misfit(term.name, "anchor", term.line, size / VALUE_EMPHASIS / term.weight**0.5))
        else:
            found.append(Misfit(term.name, block.kind, term.line, size / (term.weight**0.5 or 1)))
    return found


def _scatter_effects(objective: Objective, response: Tensor, misfits: list[Misfit]) -> tuple[Tensor, Tensor]:
    """The standard deviation that the readings give to each watched row: from all, and from those of unstated noise."""
    stated, unstated = torch.zeros_like(response[0]), torch.zeros_like(response[0])
    scatters = iter(misfit for misfit in misfits if misfit.kind == "data")
    for points, factors, rows in zip(objective.sets, objective.factors, response.split(objective.sizes), strict=True):
        if points.block.kind == "data":
            misfit = next(scatters)
            variance = factors.T.flatten().square() @ rows.square() * (misfit.noise or misfit.scatter) ** 2
            (stated if misfit.noise else unstated).add_(variance)
    return (stated + unstated).sqrt(), unstated.sqrt()
