"""A flux through a point of a face, as the half of a source that lies within the domain."""

import sympy as sp

from pdec.compiler.expressions.nodes import Jet, Moved, NormalPart, find, jets, rewrite
from pdec.compiler.probe import Probe
from pdec.compiler.sources.coefficients import coefficient, is_given, residual_of
from pdec.compiler.sources.terms import sides_within
from pdec.language.spec import SourceTerm


def mirrored(probe: Probe, source: SourceTerm) -> SourceTerm | None:
    """The source in an equation that sends this condition's flux to each side of the face. Its strength is lowered."""
    region = source.equation.region
    planes = [*region.pins, *((place.coordinate, place.value) for place in region.places)]
    axis, at = planes[0] if len(planes) == 1 else (None, None)
    if axis not in probe.space or not probe.lower.is_constant(at) or probe.lower.number(at) not in probe.bounds[axis]:
        return None
    places, inward = {**source.places, axis: at}, 1 if probe.lower.number(at) == probe.bounds[axis][0] else -1
    normals = {NormalPart(own): sp.Integer(-inward * (own == axis)) for own in probe.space}
    flux = rewrite(residual_of(probe, source.equation), normals.get)
    slope, *others = sorted(jets(flux), key=lambda jet: -jet.order)
    field = probe.lower.fields[slope.field]
    linear = all(is_given(probe, coefficient(flux, jet), field) for jet in (slope, *others)) and not find(Moved, flux)
    if slope != field.by(axis) or others not in ([], [field]) or not linear:
        return None
    stating = [own for own in probe.spec.equations if own.interior and slope.by(axis) in jets(residual_of(probe, own))]
    if len(stating) != 1 or sides_within(probe, places).mean(axis=0).max() != 1 / 2:
        return None
    residual = residual_of(probe, stating[0])
    # A release from a point of a surface is at first too narrow for any points, so the face must not feel it.
    is_felt = len(places) > 2 and places.keys() - {*probe.space} and (others or slope in jets(residual))
    if is_felt or any(_is_oblique(jet, axis) for jet in jets(residual)):
        return None
    across = coefficient(residual, slope.by(axis)) / coefficient(flux, slope)
    return SourceTerm(stating[0], places, 2 * inward * across * rewrite(probe.lower(source.strength), normals.get))


def _is_oblique(jet: Jet, axis: sp.Symbol) -> bool:
    return axis in jet.axes and len({*jet.axes}) > 1
