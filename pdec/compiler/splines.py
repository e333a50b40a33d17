"""The smooth function through a table's knots."""

from functools import lru_cache

import numpy as np

from pdec.language.spec import Table


@lru_cache(maxsize=16)
def spline_pieces(table: Table) -> np.ndarray:
    """Rows (knot, c0, c1, c2, c3): from that knot to the next the function is the sum of c_k (x - knot)^k.

    Within the table it is the not-a-knot cubic spline. Past either end its curvature falls to zero over one more
    spacing and it goes on straight, so it has two continuous derivatives everywhere and never runs away like a cubic.
    """
    from scipy.interpolate import CubicSpline

    knots = np.array(table.arguments)
    spline = CubicSpline(knots, table.values)

    def straightened(end: float, step: float) -> tuple[list[float], np.polynomial.Polynomial]:
        row = [spline(end), spline(end, 1), spline(end, 2) / 2, -spline(end, 2) / (6 * step)]
        return [end, *row], np.polynomial.Polynomial(row)

    before, after = knots[0] - knots[1], knots[-1] - knots[-2]
    (_, left), (last, right) = straightened(knots[0], before), straightened(knots[-1], after)
    start, slope = left(before), left.deriv()(before)
    return np.array(
        [
            [knots[0] + 2 * before, start + slope * before, slope, 0, 0],
            [knots[0] + before, start, slope, 0, left.deriv(3)(before) / 6],
            *np.column_stack([knots[:-1], spline.c[::-1].T]),
            last,
            [knots[-1] + after, right(after), right.deriv()(after), 0, 0],
        ]
    )


def spline_values(table: Table, argument: np.ndarray, order: int) -> np.ndarray:
    from scipy.interpolate import PPoly

    pieces = spline_pieces(table)
    return PPoly(pieces[:, :0:-1].T, [*pieces[:, 0], 2 * pieces[-1, 0] - pieces[-2, 0]])(argument, order)
