"""Integrals over a range, cut where their integrand jumps or kinks, so that a Gauss rule converges on each part."""

import sympy as sp

from pdec.compiler.calculus import derivative, move
from pdec.compiler.nodes import Along, dependencies, jets, rewrite, without_lets
from pdec.compiler.probe import Probe
from pdec.compiler.switches import kinks, one_side, switches

_MOST_CUTS = 4  # within one another; each doubles the parts


def cut_at_switches(probe: Probe, expression: sp.Expr, cuts: int = _MOST_CUTS) -> sp.Expr:
    """Cuts where a level is linear in the variable, as a Green's function's is. Other integrals stay whole."""

    def rule(node: sp.Basic) -> sp.Expr | None:
        parts = _parts(probe, node) if isinstance(node, Along) and cuts else None
        return None if parts is None else cut_at_switches(probe, parts, cuts - 1)

    return rewrite(expression, rule)


def _parts(probe: Probe, integral: Along) -> sp.Expr | None:
    integrand, variable, low, high = integral.args
    fixed = probe.bounds.keys() | probe.lower.values.keys()
    points = probe.scatter(256)
    if not dependencies(high - low) <= fixed or (probe(high - low, points) < 0).any():
        return None
    for level in [*switches(integrand).values(), *kinks(integrand)]:
        slope = derivative(without_lets(level), variable)
        if slope == 0 or jets(level) or not probe.lower.is_constant(slope) or dependencies(level) - fixed != {variable}:
            continue
        cut = -move(level, {variable: sp.S.Zero}) / slope
        if cut not in (low, high) and not _stays_between(probe, cut, low, high):
            cut = sp.Min(sp.Max(cut, low), high)
        rising = probe.lower.number(slope) > 0
        pieces = [(_smooth(integrand, level, rising), low, cut), (_smooth(integrand, level, not rising), cut, high)]
        return sp.Add(*(Along(piece, variable, a, b) for piece, a, b in pieces if piece != 0 and a != b))
    return None


def _stays_between(probe: Probe, cut: sp.Expr, low: sp.Expr, high: sp.Expr) -> bool:
    if not dependencies(low) | dependencies(high) <= probe.bounds.keys() | probe.lower.values.keys():
        return False
    points = probe.scatter(4096)
    return bool((probe(cut - low, points) >= 0).all() and (probe(high - cut, points) >= 0).all())


def _smooth(integrand: sp.Expr, level: sp.Expr, negative: bool) -> sp.Expr:
    """The integrand's formula on one side of the level, absolute values, minima and maxima included."""

    def rule(node: sp.Basic) -> sp.Expr | None:
        if not isinstance(node, sp.Abs | sp.Min | sp.Max) or len(node.args) > 2:
            return None
        first, second = node.args if len(node.args) == 2 else (node.args[0], -node.args[0])
        own = node.args[0] if isinstance(node, sp.Abs) else first - second
        if own not in (level, -level):
            return None
        first_is_less = negative == (own == level)
        return first if first_is_less == isinstance(node, sp.Min) else second

    return rewrite(one_side(integrand, level, negative), rule)
