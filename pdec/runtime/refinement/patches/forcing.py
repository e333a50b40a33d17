"""Sources that are too fast or too fine for a slab, where waves last.

Least squares takes such a source to have the tiny effect that it has on most waves, in both marches alike. But a wave
that resonates with it adds it up over the whole time. So the source itself must be resolved, until that sum is small.
"""

from typing import NamedTuple

import numpy as np

from pdec.geometry.frame import Array
from pdec.runtime.models.patches.basis import Basis, polynomials
from pdec.runtime.residuals.patches.system import Linearization
from pdec.runtime.residuals.patches.terms import BlockRows


class Forcing(NamedTuple):
    """The most that a slab could miss of a field, over its scale, for want of degrees in `time` and in `space`."""

    time: float = 0.0
    space: float = 0.0


def forcing(linearization: Linearization) -> Forcing:
    system, found = linearization.system, [Forcing()]
    assert system.window is not None
    for linear in linearization.batches:
        rows, local = linear.rows, linear.rows.cells.local
        if not isinstance(rows, BlockRows) or rows.kind != "equation" or local is None:
            continue
        nodes, shares = np.array(rows.times.nodes), np.array(rows.times.weights)
        orders, responses = rows.orders[:, system.form.clock], np.zeros(len(rows.terms))
        for term, read, slope in zip(linear.found.terms, linear.found.reads, linear.found.slopes, strict=True):
            if rows.orders[read].sum() == orders[read] > 0:  # a wave that fast turns by at least a radian for each node
                rate = (len(nodes) / np.ptp(system.window)) ** orders[read] / len(nodes)
                responses[term] += abs(slope).max() * system.scales[rows.owners[read]] * rate
        sources = rows.evaluate(np.zeros(system.space.size), None).values[responses > 0]
        sources = np.nan_to_num(sources / responses[responses > 0, None, None, None], posinf=0, neginf=0)
        sources -= (shares @ sources)[:, :, None]
        if sources.any():
            fast = polynomials(nodes, len(nodes) - 1)[:, -1] * shares @ sources
            # The last features count as missed too, since a symmetric source has only every other one.
            basis = system.space.parts[0].basis
            smooth = np.linalg.qr(Basis(tuple(max(own - 1, 0) for own in basis.degrees)).table(local[None])[0, 0])[0]
            fine = shares @ abs(sources - sources @ smooth @ smooth.T)
            found.append(Forcing(*(_median(abs(own).mean(axis=-1), rows.cells.measure) for own in (fast, fine))))
    return Forcing(*np.max(found, axis=0).tolist())


def _median(sizes: Array, volumes: Array) -> float:
    """Over the cells, since a source with a moving edge is never resolved in the few that the edge passes through."""
    return float(np.quantile(sizes, 1 / 2, axis=1, weights=volumes, method="inverted_cdf").max())
