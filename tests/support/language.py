"""The meaning of the language's inert nodes, by SymPy's own calculus: the truth that its tests compare with."""

import sympy as sp

from pdec.language import parse_spec
from pdec.language.nodes import At, Diff, FieldValue, Named, RangeIntegral, SpaceIntegral

x, y, z, r, t = sp.symbols("x y z r t", real=True)

LINE = "space x in [0, 1]\nfield u(x)\n"
ROD = "space x in [0, 1]\ntime t in [0, 2]\nfield u(x, t)\n"
PLATE = "space x in [0, 1], y in [0, 1]\nfield u(x, y), v(x, y)\nlet U = [u, v]\n"


def meaning(spec, expression, **fields):
    """The expression with a formula for each field. Integrals over space are over the box."""
    constants = {constant.symbol: constant.value for constant in spec.constants}
    box = [(axis.symbol, axis.low, axis.high) for axis in spec.coordinates if axis.kind == "space"]

    def walk(node):
        match node:
            case FieldValue():
                return sp.S(fields[node.args[0].name])
            case Named(args=(_, inner)):
                return walk(inner)
            case Diff(args=(inner, axis)):
                return walk(inner).diff(axis)
            case At(args=(inner, axes, values)):
                return walk(inner).xreplace(dict(zip(axes, map(walk, values), strict=True)))
            case RangeIntegral(args=(inner, variable, low, high)):
                return sp.integrate(walk(inner), (variable, walk(low), walk(high)))
            case SpaceIntegral(args=(inner, _)):
                return sp.integrate(walk(inner), *box)
        return node.func(*map(walk, node.args)) if node.args else constants.get(node, node)

    return walk(expression)


def components(declarations, text, **fields):
    """The meaning of each component of an expression, read after some declarations."""
    equation = "".join(f"\n{name} = 0" for name in fields)
    spec = parse_spec(declarations + equation, outputs=[text])
    return [meaning(spec, output.expression, **fields) for output in spec.outputs]
