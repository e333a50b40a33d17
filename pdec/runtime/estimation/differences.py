"""How far two solutions are apart, in the tolerance's measure: for each field, and for each member of a family."""

from dataclasses import dataclass

import numpy as np
import torch

from pdec.geometry.frame import Array
from pdec.geometry.sequences import unit_points
from pdec.runtime.estimation.family import Members, members_of
from pdec.runtime.models.approximation import Approximation, Boxes
from pdec.runtime.task import Task
from pdec.runtime.tuning import CHUNK, FAR, PROBE, SEVERAL, USUAL_TOLERANCE


@dataclass(frozen=True)
class Places:
    """Points (N, D) in the spec's units. `owners` gives each one's member, and a member's `weights` add up to 1."""

    points: Array
    weights: Array
    owners: Array
    members: Members

    def means(self, values: Array) -> Array:
        """(members, fields) from (N, fields)."""
        found = np.zeros((len(self.members), values.shape[1]), values.dtype)
        np.add.at(found, self.owners, values * self.weights[:, None])
        return found

    def sizes(self, values: Array) -> Array:
        return np.sqrt(self.means(abs(values) ** 2))


@dataclass(frozen=True)
class Difference:
    """Each field's root mean square error, and what that is measured against: (members, fields)."""

    errors: Array
    yardsticks: Array
    overall: Array  # each field's yardstick over the whole family
    members: Members

    @property
    def by_field(self) -> Array:
        """The worst member's relative error."""
        return np.asarray(np.nan_to_num(self.errors / self.yardsticks, nan=np.inf, posinf=np.inf).max(axis=0))

    @property
    def worst(self) -> float:
        return float(self.by_field.max())

    @property
    def emphasis(self) -> Array:
        """For each member, its place and how much more an error counts there than in the family as a whole."""
        return np.column_stack([self.members.places, (self.overall / self.yardsticks).max(axis=1)])

    @property
    def mean(self) -> float:
        """The worst field's relative error, if the family is taken as a whole."""
        return float((np.sqrt((self.errors**2).mean(axis=0)) / self.overall).max())


def places_for(task: Task, solution: Approximation) -> Places:
    """Half of the points are spread over the domain, and half over the solution's patches, however small those are."""
    boxes, frame, rng = next(iter(solution.patches()), None), task.domain.frame, np.random.default_rng(0)
    members = members_of(task.manifest, boxes, rng)
    count = min(max(CHUNK // len(members), PROBE // SEVERAL), 2 * 2 * PROBE)
    if boxes is None:
        region = task.domain.region({"free": [*range(len(frame.low))]}, 0, solution.span)
        assert region is not None
        sample = region.sample(count, rng)
        unit, weights = np.tile(frame.to_unit(sample.points), (len(members), 1)), np.tile(sample.weights, len(members))
    else:
        pattern = unit_points(count, len(frame.low), rng, "sobol")
        parts = [_in_boxes(boxes, members.axes, place, pattern) for place in members.places]
        unit, weights = map(np.concatenate, zip(*parts, strict=True))
    owners = np.repeat(np.arange(len(members)), count)
    unit[:, members.axes] = members.places[owners]
    points = frame.to_world(unit)
    inside = task.domain.contains(points)
    points, weights, owners = points[inside], weights[inside], owners[inside]
    return Places(points, weights / np.bincount(owners, weights)[owners], owners, members)


def _in_boxes(boxes: Boxes, axes: list[int], member: Array, pattern: Array) -> tuple[Array, Array]:
    """Points and weights in the boxes that hold this member."""
    gaps = np.maximum(boxes.low[:, axes] - member, member - boxes.high[:, axes]).max(axis=1, initial=0)
    low, widths = boxes.low[gaps == gaps.min()], (boxes.high - boxes.low)[gaps == gaps.min()]
    volumes = np.delete(widths, axes, axis=1).prod(axis=1)
    chances = (volumes / volumes.sum() + 1 / len(volumes)) / 2
    picks = np.searchsorted(np.cumsum(chances), (np.arange(len(pattern)) + 0.5) / len(pattern))
    return low[picks] + widths[picks] * pattern, (volumes / chances)[picks]


def values_at(solution: Approximation, points: Array) -> Array:
    """(N, fields) in double precision, whatever the solution's own."""
    weight = next(solution.parameters())
    with torch.no_grad(), solution.threads():
        found = torch.cat([solution(part) for part in torch.as_tensor(points).to(weight).split(CHUNK // SEVERAL)])
    return found.to("cpu", torch.promote_types(found.dtype, torch.float64)).numpy()


def difference(task: Task, places: Places, values: Array, errors: Array) -> Difference:
    """`values` are the fields at the places, and `errors` their errors there."""
    with np.errstate(all="ignore"):
        means, missed = places.means(values), places.sizes(errors)
        spreads = places.sizes(values - means[places.owners])
        overall = _yardsticks(task, means, spreads, missed)
        return Difference(
            missed, places.members.yardsticks(abs(means), spreads, missed, overall), overall, places.members
        )


def between(task: Task, found: Approximation, truth: Approximation) -> Difference:
    """The error of one solution, if the other is right."""
    places = places_for(task, truth)
    values = values_at(truth, places.points)
    return difference(task, places, values, values_at(found, places.points) - values)


def _yardsticks(task: Task, means: Array, spreads: Array, errors: Array) -> Array:
    """Each field's variation over the whole family or, if it is constant, the size that the spec suggests."""
    manifest = task.manifest
    priors = np.array([max(o.scale for o in manifest.outputs_of(field)) for field in range(len(manifest.fields))])
    variation = np.sqrt((spreads**2).mean(axis=0) + means.var(axis=0))
    negligible = variation < min(USUAL_TOLERANCE / FAR, task.settings.tolerance or 1) * priors
    noise = SEVERAL * errors.max(axis=0) + task.domain.frame.hair * abs(means).max(axis=0)
    return np.where(negligible & (variation <= noise) | (variation == 0), priors, variation)
