"""A solution on an unbounded, varying or moving domain, in the physical coordinates that users give."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pdec.api.evaluation.quantities import Quantities
from pdec.api.physical_space import PhysicalSpace
from pdec.api.readings import Readings
from pdec.api.space import Space
from pdec.errors import Diagnostic, Source
from pdec.output.mapping import Mapping, is_mapped
from pdec.output.values import Columns, block_values, solved_rows
from pdec.runtime import Approximation, Outcome
from pdec.settings import Settings

_DOUBT = 10  # a side may be off by more than the mean error of the fields


def in_physical_coordinates(trained: Quantities, approximation: Approximation, accuracy: float) -> Quantities:
    """The same quantities, from physical points."""
    if not is_mapped(approximation.problem):
        return trained
    mapping = Mapping(approximation.problem, approximation)
    axes, inner = mapping.needed(trained.axes), trained.space
    periodic = np.isin(inner.axes, mapping.frame.periodic)
    low, high = np.where(periodic, -np.inf, inner.low), np.where(periodic, np.inf, inner.high)

    def compute(points: np.ndarray) -> Columns:
        return trained.at(mapping.to_reference(points, axes).clip(low, high))

    def differentiable(points: Tensor) -> dict[str, Tensor]:
        found = mapping.reference(points, axes)
        plain = found.numpy(force=True)
        return trained.differentiable(
            found + torch.as_tensor((plain - inner.turns(plain)).clip(low, high) - plain).to(found)
        )

    return Quantities(PhysicalSpace(inner, mapping, _DOUBT * accuracy), axes, compute, differentiable)


def solved_points(
    approximation: Approximation, points: np.ndarray, names: Collection[str]
) -> tuple[np.ndarray, np.ndarray]:
    """A table's points as the solution knows them, and which of them it has values at."""
    if not is_mapped(problem := approximation.problem):
        return points, solved_rows(approximation, points)
    space = PhysicalSpace(
        Space(problem, approximation.span), Mapping(problem, approximation), _DOUBT * Settings().tolerance
    )
    axes = [*map(space.axis, names)]
    return space.reference(points, axes), space.contains(points, axes)


def with_domain_checked(outcome: Outcome, readings: Readings) -> Outcome:
    """Where the domain is itself unknown, the one that was found must make sense, and must hold the readings."""
    problem = outcome.approximation.problem
    if not is_mapped(problem):
        return outcome
    if not (notes := list(_faults(outcome, readings))):
        return outcome
    withdrawn = {"converged": False, "reason": notes[0].message} if outcome.summary["converged"] else {}
    return replace(outcome, summary=outcome.summary | withdrawn, notes=[*outcome.notes, *notes])


def _faults(outcome: Outcome, readings: Readings) -> Iterator[Diagnostic]:
    problem = outcome.approximation.problem
    mapping, source = Mapping(problem, outcome.approximation), Source(**problem.manifest["source"])
    points = mapping.outline()
    volumes = block_values(outcome.approximation, "volume", points)["volume"]
    if (volumes < -(np.finfo(volumes.dtype).eps ** 0.5) * abs(np.median(volumes))).any():
        line = next(entry["line"] for entry in mapping.entries if "physical" in entry and entry["kind"] == "space")
        hint = "end time before the range closes, or give bounds to what is inferred, and a guess that is nearer"
        yield Diagnostic(
            "the sides of the domain that was found pass through one another", source.span(line), hint, "note"
        )
    for block in problem.manifest["blocks"] if problem.manifest["mapping"]["inferred"] else ():
        if block["kind"] != "data":
            continue
        physical = Mapping(problem).to_physical(readings[block["name"]][0])
        if strays := int((~solved_points(outcome.approximation, physical, block["table"]["headings"])[1]).sum()):
            hint = 'write a sensor on a side that is fitted as the field at that side, as in `with T(L) = "tip"`'
            message = f"{strays:,} of the readings lie outside the domain that fits them"
            yield Diagnostic(message, source.span(block["line"]), hint, "note")
