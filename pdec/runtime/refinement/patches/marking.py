"""From the indicators to the next mesh and degrees. These are pure functions."""

from collections.abc import Sequence

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.basis import MOST_GRID_AXES
from pdec.runtime.models.patches.mesh import Cuts, Mesh
from pdec.runtime.refinement.patches.indicators import Indicators
from pdec.runtime.tuning import FAR, NEAR, NEGLIGIBLE, SEVERAL

_SMOOTH = 0.15  # coefficients that fall by less than this factor over two degrees may be those of a singularity
_GRADING = 0.25  # of a patch, cut off about a singular point; near the best ratio for any power law
LEAST_WIDTH = 1e-7  # of the box: a narrower patch cannot tell the two sides of a surface apart

_DEGREE = 8  # to begin with on one or two axes; each further coordinate takes two off, as a patch's cost grows
_LEAST_DEGREE = 4  # that has two pairs of coefficients whose decay can be compared


def first_degrees(orders: Array, clock: int | None, target: float = 1.0) -> tuple[int, ...]:
    """`orders` is the highest derivative by each coordinate. Each takes a degree off the rows.

    In a march through two or more dimensions, where the degrees cost most, they depend on the `target`.
    """
    axes, fine = len(orders) - (clock is not None), target < NEAR / SEVERAL
    degree = max(_DEGREE - 2 * (len(orders) - 2) - 2 * (axes > 2), _LEAST_DEGREE)
    in_time = (max(degree // 2, _LEAST_DEGREE - 1) if axes else degree) + orders[clock or 0]
    in_time = max(in_time - 2 * (axes > 1 and not fine), _LEAST_DEGREE - 1)
    degree += 2 * (axes == 2 and fine)
    return tuple(int(in_time if axis == clock else degree + max(k - 2, 0)) for axis, k in enumerate(orders))


def most_degree(dimension: int) -> int:
    return 2 * _DEGREE if dimension <= 2 else _DEGREE + 2 * (dimension <= MOST_GRID_AXES)


def halved(mesh: Mesh, marked: Array | bool = True) -> Mesh:
    """With the leaves cut through their middles along the `marked` axes (leaves, D)."""
    middles, cuts = np.mean(mesh.bounds, axis=0), dict[int, list[tuple[int, float]]]()
    for leaf, axis in np.argwhere(np.broadcast_to(marked, middles.shape)).tolist():
        cuts.setdefault(leaf, []).append((axis, float(middles[leaf, axis])))
    return mesh.split(dict(cuts))


def bulk(errors: Array, rest: float = 0.0) -> Array:
    """The fewest leaves that hold most of the squared errors (Dörfler's criterion), or all but `rest`."""
    ordered = np.sort(errors)
    needed = ordered[np.cumsum(ordered**2) > max(ordered @ ordered / FAR, rest**2)]
    # Equals are marked alike, so that a symmetric problem keeps a symmetric mesh, and no unstable mode is seeded.
    return errors >= needed.min(initial=np.inf) * (1 - NEGLIGIBLE)


def directions(found: Indicators, axes: Sequence[int]) -> Array:
    """(leaves, D): the axes along which each leaf would be refined."""
    allowed = np.isin(np.arange(found.errors.shape[1]), axes)
    errors = found.errors * allowed
    large = errors >= np.where(is_rough(found), 1 / FAR, 1 / SEVERAL)[:, None] * errors.max(axis=1, keepdims=True)
    return allowed & large & (found.high - found.low > 2 * LEAST_WIDTH)


def is_exhausted(found: Indicators, along: Array) -> bool:
    """Whether nearly all of the residual lies in leaves that are too narrow to be refined `along` any axis."""
    return bool(np.linalg.norm(found.residuals * along.any(axis=1)) < NEAR * np.linalg.norm(found.residuals))


def is_rough(found: Indicators) -> Array:
    return found.decay > _SMOOTH


def singular(found: Indicators, lines: Sequence[Array]) -> Array:
    """(leaves, D): along which axes a leaf's residual leans to one end, as it does toward a singular point or edge.

    The leaf must also be rough, or lean to one of the spec's own lines; with both, less leaning will do.
    A leaf at a corner of those that has become small needs no other sign.
    """
    ends = np.where(found.lean > 0, found.high, found.low)
    expected = np.stack([np.isin(column, places) for column, places in zip(ends.T, lines, strict=True)], axis=1)
    small = expected & (found.high - found.low < _SMOOTH)
    rough = is_rough(found)[:, None]
    leaning = (abs(found.lean) > np.where(expected & rough, _SMOOTH, 0.5)) & (expected | rough)
    return leaning | small & (small.sum(axis=1, keepdims=True) > 1)


def refinement(
    found: Indicators, marked: Array, graded: Array, degrees: tuple[int, ...], levels: int = 1
) -> tuple[dict[int, Cuts], tuple[int, ...]]:
    """The cuts and the degrees that refine the marked leaves along the marked axes.

    The degree rises along an axis if most leaves are marked, and most of those are smooth. A leaf is cut through its
    middle, or `graded` toward the end that its residual leans to, in so many `levels`.
    """
    smooth, counts = marked & ~graded & (found.decay < 2 * _SMOOTH)[:, None], marked.sum(axis=0)
    rising = (2 * smooth.sum(axis=0) > counts) & (2 * smooth.sum(axis=0) >= np.count_nonzero(found.volumes))
    rising &= np.less(degrees, most_degree(len(degrees)))
    cuts: dict[int, list[tuple[int, float]]] = {}
    for leaf, axis in np.argwhere(marked & ~(smooth & rising)).tolist():
        near, far = (found.low[leaf, axis], found.high[leaf, axis])[:: -1 if found.lean[leaf, axis] > 0 else 1]
        depth = levels if len(degrees) <= 2 else 1  # or the leaves multiply too fast
        shares = [_GRADING ** (level + 1) for level in range(depth)] if graded[leaf, axis] else [0.5]
        shares = [share for share in shares if share * abs(far - near) > LEAST_WIDTH] or [0.5]
        cuts.setdefault(leaf, []).extend((axis, float(near + share * (far - near))) for share in shares)
    return dict(cuts), tuple(np.add(degrees, 2 * rising).tolist())
