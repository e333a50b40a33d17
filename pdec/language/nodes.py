"""The SymPy nodes that a checked spec holds, beside SymPy's own.

Coordinates, constants, inferred constants and integration variables are `Symbol(name, real=True)`; a complex
constant has no assumption. Every expression is a scalar: vectors are split into components before they get here.
The nodes below are inert. The compiler gives them their meaning.
"""

import sympy as sp
from sympy.logic.boolalg import BooleanFunction


class FieldValue(sp.Function):
    """`FieldValue(Str(name), *coordinates)`: a field at its own coordinates."""


class Diff(sp.Function):
    """`Diff(expression, coordinate)`: one total derivative."""


class At(sp.Function):
    """`At(expression, Tuple(*coordinates), Tuple(*values))`: the expression, differentiated first, then moved there."""


class Named(sp.Function):
    """`Named(Str(name), expression)`: a scalar `let` without arguments, kept so that its name reaches the code."""


class Normal(sp.Function):
    """`Normal(coordinate)`: that component of the outward unit normal."""


class TableValue(sp.Function):
    """`TableValue(Str(name), argument)`: the function `Spec.tables[name]`."""


class Inside(BooleanFunction):
    """`Inside(Str(name))`: the point lies in `Spec.shapes[name]`."""


class RangeIntegral(sp.Function):
    """`RangeIntegral(integrand, variable, low, high)`. The variable is a real `Dummy` with the user's name."""


class SpaceIntegral(sp.Function):
    """`SpaceIntegral(integrand, Str(name))` over `Spec.extents[name]`. The integrand holds any radial factor."""
