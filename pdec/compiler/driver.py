"""The passes, in order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from pdec.compiler.ansatz import ansatz_of
from pdec.compiler.blocks import Labels, equation_blocks, point_set, quantity_blocks
from pdec.compiler.interfaces import interface_blocks
from pdec.compiler.lowering import Lowering, located
from pdec.compiler.materials import crossings_of, regions_of
from pdec.compiler.probe import Probe
from pdec.compiler.program import Block, Output, PointSet, Program
from pdec.compiler.scales import Scales, scales_of
from pdec.compiler.solids import primitives
from pdec.compiler.structure import structure_of
from pdec.errors import InputError
from pdec.language.spec import Spec


def compile_spec(spec: Spec, layout: Mapping[str, Any] | None = None) -> Program:
    """Compile a spec. Given an earlier manifest's `layout`, keep its ansatz, offsets and scales."""
    probe = Probe(Lowering(spec))
    block_name = Labels([*spec.extents, "interval"])  # a batch holds blocks and quadrature rules side by side
    term_name = Labels(equation.name for equation in spec.equations)

    blocks = equation_blocks(probe, block_name, term_name)
    structure = structure_of(probe, blocks)

    crossings = crossings_of(probe, blocks)
    regions = {
        name: [sp.true] if name in structure.coefficients else regions_of(probe, crossings, field.coordinates)
        for name, field in probe.lower.fields.items()
    }
    split = [name for name, found in regions.items() if len(found) > 1]
    blocks += interface_blocks(probe, crossings, split, block_name, term_name)
    blocks += quantity_blocks(probe, block_name, term_name)

    ansatz = ansatz_of(probe, blocks, split, layout)
    scales = scales_of(probe, blocks)
    outputs = _outputs(spec, regions, scales)
    return Program(
        spec=spec,
        bounds=probe.bounds,
        blocks=tuple(blocks),
        extents=(extents := _extents(probe)),
        levels=_levels(probe, blocks, extents),
        facets=probe.lower.solids.facets,
        outputs=outputs if layout is None else _frozen(spec, outputs, layout["outputs"]),
        ansatz=ansatz,
        weights=scales.weights,
        structure=structure,
    )


def _outputs(spec: Spec, regions: Mapping[str, Sequence[Boolean]], scales: Scales) -> tuple[Output, ...]:
    return tuple(
        Output(field.name, offset, scales.scales[field.name], bool(part), region)
        for field in spec.fields
        for region in regions[field.name]
        for part, offset in enumerate([scales.offsets[field.name].real, scales.offsets[field.name].imag])
        if field.complex or not part
    )


def _frozen(spec: Spec, outputs: Sequence[Output], stored: Sequence[Mapping[str, Any]]) -> tuple[Output, ...]:
    names = [field.name for field in spec.fields]
    if [names.index(output.field) for output in outputs] != [entry["field"] for entry in stored]:
        raise InputError(f"the stored network's outputs do not fit {spec.source.name}", hint="train the spec again")
    pairs = zip(outputs, stored, strict=True)
    return tuple(replace(output, offset=float(entry["offset"]), scale=float(entry["scale"])) for output, entry in pairs)


def _extents(probe: Probe) -> dict[str, PointSet]:
    with located(probe.spec.domain.span):
        return {name: point_set(probe, region, probe.space) for name, region in probe.spec.extents.items()}


def _levels(probe: Probe, blocks: Sequence[Block], extents: Mapping[str, PointSet]) -> dict[sp.Expr, sp.Expr]:
    sets = [*(block.points for block in blocks if block.points), *extents.values()]
    shapes = [probe.spec.domain, *(place.shape for points in sets for place in points.places)]
    shapes += [points.surface.shape for points in sets if points.surface]
    parts = [part for shape in shapes if shape for part in primitives(shape)]
    return {part.level: probe.lower(part.level) for part in parts if part.level is not None}
