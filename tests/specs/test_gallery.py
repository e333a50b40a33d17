"""Every example trains."""

import numpy as np
import pytest

import pdec
from benchmarks.gallery import SPECS

BRIEFLY = {"steps": 4, "tolerance": 0, "width": 8, "depth": 2, "points": 60, "boundary_points": 30, "refine": "none"}


@pytest.mark.parametrize("path", SPECS.values(), ids=SPECS)
def test_the_loss_is_finite_and_falls(path):
    losses = []
    pdec.train(path, callbacks=lambda progress: losses.append(progress.loss), **BRIEFLY)
    assert np.isfinite(losses).all()
    assert losses[-1] < losses[0]
