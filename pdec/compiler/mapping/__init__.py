"""A problem on an unbounded, varying or moving domain, restated on a fixed and bounded reference domain.

The later passes and the runtime see only the reference problem. docs/mapped-domains.md gives the mathematics.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from pdec.compiler.expressions.nodes import dependencies, fields_in, jets, named, without_lets
from pdec.compiler.expressions.solids import exactly
from pdec.compiler.lowering import Lowering, located
from pdec.compiler.mapping.axes import Unbounded
from pdec.compiler.mapping.chart import Chart
from pdec.compiler.mapping.choosing import chart_of, mapped_coordinates
from pdec.compiler.mapping.infinity import ramp, with_slopes_taken_out
from pdec.compiler.mapping.members import Members, formulas_of, primitives_of
from pdec.compiler.mapping.restating import Restating
from pdec.errors import InputError
from pdec.language.nodes import INFINITY
from pdec.language.spec import Coordinate, Equation, Measurements, Prior, Quantity, Reference, Spec

CHOICES = "mapping"  # in the layout


def on_reference_domain(spec: Spec, layout: Mapping[str, Any] | None = None) -> Spec:
    """A spec whose domain is fixed and bounded is returned as it is."""
    if not (mapped := mapped_coordinates(spec)):
        return spec
    spec = _with_ranges_kept_open(spec, mapped)
    members, choices = Members(spec), dict((layout or {}).get(CHOICES, {}))
    chart, shapes = chart_of(members, mapped, choices)
    _check_fields(chart)
    unbounded = {x: axis for x, axis in chart.axes.items() if isinstance(axis, Unbounded)}
    equations, slopes = with_slopes_taken_out(members, {x: float(axis.length) for x, axis in unbounded.items()})
    ramps: dict[str, sp.Expr] = {}
    for (name, x), stated in slopes.items():
        ramps[name] = ramps.get(name, 0) + chart.known(ramp(x, stated, not unbounded[x].knots, unbounded[x].length))
    restating = Restating(chart, shapes, ramps)

    def equation(own: Equation) -> Equation:
        with located(own.span):
            return restating.equation(own)

    def quantities(listed: tuple[Quantity, ...], restate: Any = lambda name, written: restating(written)) -> Any:
        return tuple(_quantity(own, restate) for own in listed)

    def measurements(listed: tuple[Measurements, ...], restate: Any) -> Any:
        return tuple(replace(own, quantities=quantities(own.quantities, lambda _, it: restate(it))) for own in listed)

    with located(spec.domain.span):
        extents = {name: restating.region(region) for name, region in spec.extents.items()}
    return replace(
        chart.spec,
        domain=shapes(spec.domain),
        shapes={name: shapes(shape) for name, shape in spec.shapes.items()},
        extents=extents,
        equations=tuple(equation(own) for own in equations if not _is_about_nothing(chart, own)),
        data=measurements(spec.data, restating.measured),
        references=measurements(spec.references, restating),
        exact=quantities(spec.exact),
        outputs=quantities(spec.outputs),
        deviations=quantities(spec.deviations),
        priors=_priors(chart, spec.priors),
        guesses=_with_growth(chart, quantities(spec.guesses, restating.trained)),
        ansatz=quantities(_without_growth(chart, spec.ansatz), restating.trained),
        reference=_reference(restating, choices),
        consulted=spec.consulted | _consulted(chart),
    )


def _with_ranges_kept_open(spec: Spec, mapped: list[Coordinate]) -> Spec:
    """An inferred constant that sets a length or a radius is bounded where that would vanish."""
    lower, inferred = Lowering(spec), {entry.symbol: entry for entry in spec.inferred}
    sizes = [*(c.high - c.low for c in mapped), *(c.low for c in mapped if c.radial)]
    sizes += [formulas_of(shape)[1][0] for shape in primitives_of(spec) if shape.kind == "ball"]
    for length in (without_lets(lower(size)) for size in sizes if not size.has(INFINITY)):
        unknown = dependencies(length) - lower.values.keys()
        if jets(length) or len(unknown) != 1 or (own := inferred.get(min(unknown))) is None:
            continue
        if lower.is_constant(slope := length.diff(own.symbol)) and (rate := lower.number(slope)):
            meeting = -lower.number(length.xreplace({own.symbol: 0})) / rate
            if rate * (own.guess - meeting) > 0:
                low, high = (max(own.low, meeting), own.high) if rate > 0 else (own.low, min(own.high, meeting))
                inferred[own.symbol] = replace(own, low=low, high=high)
    return replace(spec, inferred=tuple(inferred.values()))


def _quantity(quantity: Quantity, restate: Any) -> Quantity:
    with located(quantity.span):
        return replace(quantity, expression=restate(quantity.name, quantity.expression))


def _priors(chart: Chart, priors: Mapping[str, Prior]) -> Mapping[str, Prior]:
    for field in chart.members.spec.fields:
        if field.name in priors and chart.axes.keys() & field.coordinates:
            message = "a field cannot have a `prior` along a range that varies, moves or is unbounded"
            raise InputError(message, priors[field.name].span, f"make it a function: `infer {field.name}(x) = ...`")
    return priors


def _check_fields(chart: Chart) -> None:
    """What is trained is a function of the reference coordinates, so it varies with all that the mapping does."""
    physical = {own: axis for axis, own in chart.symbols.items()}
    for field in chart.members.spec.fields:
        for axis in field.coordinates:
            needed = [physical[own] for own in physical if own in dependencies(chart.physical[axis])]
            if missing := [own for own in needed if own not in field.coordinates]:
                usage = f"{field.name}({', '.join(map(str, (*field.coordinates, *missing)))})"
                message = f"the domain along `{axis}` changes with `{missing[0]}`, so `{field.name}` must list that too"
                raise InputError(message, field.span, f"write `field {usage}`")


def _is_about_nothing(chart: Chart, equation: Equation) -> bool:
    """The initial conditions of a layer that starts with zero thickness."""
    members = chart.members
    if members.time is None or members.time.symbol not in chart.axes or not members.is_initial(equation):
        return False
    stated = chart.growth and members.initial(chart.growth.field)
    read = (members.lower.fields[name] for name in fields_in(members.residual(equation)))
    return bool(stated and stated[0] == equation) or any(chart.empty.intersection(jet.coordinates) for jet in read)


def _with_growth(chart: Chart, guesses: tuple[Quantity, ...]) -> tuple[Quantity, ...]:
    if (growth := chart.growth) is None:
        return guesses
    span = next(field.span for field in chart.spec.fields if field.name == growth.field)
    return (*(own for own in guesses if own.name != growth.field), Quantity(growth.field, exactly(growth.factor), span))


def _without_growth(chart: Chart, ansatz: tuple[Quantity, ...]) -> tuple[Quantity, ...]:
    for own in (own for own in ansatz if chart.growth and own.name == chart.growth.field):
        raise InputError(
            "pdec gives an end that starts from zero thickness an ansatz of its own", own.span, "remove this"
        )
    return ansatz


def _consulted(chart: Chart) -> frozenset[sp.Symbol]:
    members = chart.members
    ends = sp.Tuple(*(end for coordinate in members.spec.coordinates for end in (coordinate.low, coordinate.high)))
    used = dependencies(sp.Tuple(members.lower(ends), *chart.physical.values())) | members.lower.consulted
    return frozenset(used & members.lower.values.keys())


def _reference(restating: Restating, choices: Mapping[str, float]) -> Reference:
    chart, members = restating.chart, restating.members
    spans = {coordinate.symbol: coordinate.span for coordinate in members.spec.coordinates}
    given = {axis: named(chart.symbols[axis], axis.name) for axis in chart.axes}
    inverse = chart.estimate(given)
    entries = [(x, own) for own in members.space for x in members.space] if chart.blended else []
    made = [field for field in members.spec.fields if not restating.field(field.name).is_Symbol]
    unbounded = {chart.symbols[x]: axis for x, axis in chart.axes.items() if isinstance(axis, Unbounded)}
    return Reference(
        names={chart.symbols[axis]: axis for axis in chart.axes},
        physical=tuple(Quantity(x.name, chart.physical[x], span) for x, span in spans.items()),
        inverse=tuple(Quantity(own.name, inverse.get(own, own), spans[x]) for x, own in chart.symbols.items()),
        slopes=tuple(
            Quantity(f"{chart.symbols[own]}_{x}", chart.slopes[x].get(chart.symbols[own], sp.S.Zero), spans[x])
            for x, own in entries
        ),
        fields=tuple(Quantity(field.name, restating.field(field.name), field.span) for field in made),
        volume=chart.volume,
        unbounded={own: (axis.ends[0] == -1, axis.ends[1] == 1) for own, axis in unbounded.items()},
        grows=bool(chart.empty),
        factor=chart.growth.field if chart.growth else None,
        choices=choices,
    )
