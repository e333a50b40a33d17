"""From equation statements to named scalar equations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from pdec.errors import InputError
from pdec.language import pinning
from pdec.language.facts import Argument, Facts
from pdec.language.limits import MAX_EQUATIONS
from pdec.language.nodes import At, Diff, FieldValue, Normal
from pdec.language.places import misplaced_normal, read_places, read_where
from pdec.language.scope import Scope
from pdec.language.spec import Equation, Region
from pdec.language.syntax import Conditional, Node, Statement, Sum
from pdec.language.tensors import aligned


def read_equations(scope: Scope, statements: Sequence[Statement]) -> tuple[Equation, ...]:
    _check_labels(statements)
    equations: list[Equation] = []
    for statement in statements:
        with statement.blamed():
            before = len(equations)
            for equation in _split(scope, statement):
                equations.append(equation)
                if len(equations) > MAX_EQUATIONS:
                    raise InputError(f"too many equations: the limit is {MAX_EQUATIONS:,}")
            if len(equations) == before:
                raise InputError("both sides are the same, so this equation says nothing")
    return _numbered(equations)


def _split(scope: Scope, statement: Statement) -> Iterator[Equation]:
    """One equation for each slice, each member but the last, and each component."""
    for member in statement.members:
        _check_conditional(member)
    *sides, last = aligned([scope.tensor(member) for member in statement.members])
    places, slices = read_places(scope, statement.places)
    region = Region((), places, read_where(scope, statement.where))
    label = statement.label.name if statement.label else ""
    blank = Equation(
        label, sp.S.Zero, sp.S.Zero, region, (), False, _weight(scope, statement), statement.text, statement.span
    )
    for pins in [(pin,) for pin in slices] or [()]:
        for node, side in zip(statement.members, sides, strict=False):
            for left, right in zip(side.items, last.items, strict=True):
                if not _is_identity(scope, left, right):
                    equation = replace(blank, left=left, right=right, region=replace(region, pins=pins))
                    yield _placed(scope, equation, (statement.members[-1], node))


def _placed(scope: Scope, equation: Equation, members: tuple[Node, Node]) -> Equation:
    """Add the pins that the arguments make, and say whether the equation is an interior one."""
    context, region = scope.context, equation.region
    facts = context.facts(sp.Tuple(equation.left, equation.right))
    _check_content(scope, equation, facts)
    placed = {axis for axis, _ in region.pins} | set(context.space if region.places else ())
    pinning.refuse_bare_beside_pinned(scope, facts, members, placed)
    faces: list[Argument] = [(place.coordinate, place.value) for place in region.places if place.kind == "face"]
    if len({axis for axis, _ in faces}) > 1 or len(faces) < len(region.places):
        faces = []
    pins = pinning.merged_pins(scope, pinning.pinned(scope, facts), [*region.pins, *faces]) | dict(region.pins)
    free = context.ordered(facts.coordinates - pins.keys())
    interior = not pins and not region.places and any(context.names.kind(axis.name) != "vary" for axis in free)
    region = replace(region, pins=tuple((axis, pins[axis]) for axis in context.ordered(frozenset(pins))))
    name = equation.name or ("pde" if interior else "condition")
    return replace(equation, name=name, region=region, free=free, interior=interior)


def _is_identity(scope: Scope, left: sp.Expr, right: sp.Expr) -> bool:
    value = scope.context.facts(left).value
    return left == right or value is not None and value == scope.context.facts(right).value


def _check_content(scope: Scope, equation: Equation, facts: Facts) -> None:
    if not facts.unknown:
        hint = "an equation holds a field or an inferred constant; a name is defined with `const` or `let`"
        raise InputError("this equation has no unknown in it", hint=hint)
    if Normal in facts.kinds and not equation.region.places:
        raise misplaced_normal("... on boundary")
    sides = {_lone_field(side) for side in (equation.left, equation.right)}
    real = [name for name in sorted(facts.fields) if not scope.context.fields[name].complex]
    if facts.complex and (len(real) == len(facts.fields) or real and None not in sides):
        hint = "declare the field `complex`, or take `re`, `im` or `abs` of the value"
        raise InputError(
            f"a complex value is given to the real `{(real or sorted(map(str, facts.inferred)))[0]}`", hint=hint
        )


def _lone_field(side: sp.Expr) -> FieldValue | None:
    while isinstance(side, At | Diff):
        side = side.args[0]
    return side if isinstance(side, FieldValue) else None


def _check_conditional(member: Node) -> None:
    if not isinstance(member, Conditional):
        return
    for branch in member.branches:
        if isinstance(branch, Sum):
            test = member.conditions[0].brief
            first, second = (other.brief for other in member.branches[:2])
            inner = (
                f"... {branch.operators[-1]} ({branch.operands[-1].brief} if {test} else {second})"
                if branch is member.branches[0]
                else f"({first} if {test} else {branch.operands[0].brief}) {branch.operators[0]} ..."
            )
            message = "a conditional beside a `+` or `-` could mean two things, and needs brackets"
            raise branch.error(message, f"write `({member.brief})` to switch the whole side, or `{inner}` for one term")


def _weight(scope: Scope, statement: Statement) -> float:
    if statement.weight is None:
        return 1.0
    weight = scope.number(statement.weight, "a weight")
    if weight <= 0:
        raise statement.weight.error(
            f"a weight must be positive, not {weight:g}", "to drop an equation, put `#` before it"
        )
    return weight


def _check_labels(statements: Sequence[Statement]) -> None:
    seen: dict[str, Node] = {}
    for label in (statement.label for statement in statements if statement.label):
        if (earlier := seen.setdefault(label.name, label)) is not label:
            raise label.error(
                f"the label `{label.name}` is already used on line {earlier.span.line}", "rename one of them"
            )


def _numbered(equations: list[Equation]) -> tuple[Equation, ...]:
    totals, counts = Counter(equation.name for equation in equations), Counter[str]()
    terms: dict[str, Equation] = {}
    named = []
    for equation in equations:
        counts[equation.name] += 1
        name = f"{equation.name}{counts[equation.name] if totals[equation.name] > 1 else ''}"
        for term in [name, *(f"{name}_{axis}" for axis in equation.free if equation.interior)]:
            if term in terms:
                message = f"the name `{term}` is already taken by a term of line {terms[term].span.line}"
                raise InputError(message, equation.span, "give one of them another label")
            terms[term] = equation
        named.append(replace(equation, name=name))
    return tuple(named)
