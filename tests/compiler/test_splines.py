"""Tabulated functions, as the generated module computes them."""

import numpy as np
import pytest
import torch

from pdec.errors import InputError
from tests.support.compiled import assert_gradient_terms_match_autograd, close, model_of, problem_of, scatter

HEAD = 'space x in [-3, 6]\nfield u(x)\nlet k(T) = table("k.csv")\n'


@pytest.fixture
def folder(tmp_path):
    rows = (f"{knot},{np.sin(knot) + knot**2}" for knot in np.linspace(0, 3, 31))
    (tmp_path / "k.csv").write_text("\n".join(["T,k", *rows]))
    return tmp_path


def test_it_interpolates_and_then_goes_on_straight_with_two_continuous_derivatives(folder):
    problem = problem_of(HEAD + "value: k(u) = 0\nslope: diff(k(u), x) = 0", folder=folder)
    x = torch.linspace(-3, 6, 9001, dtype=torch.float64)
    values = problem.residuals(model_of(lambda x: x), x[:, None])
    within = (x >= 0) & (x <= 3)
    close(values["value"][within], (x.sin() + x**2)[within], 1e-5)
    for name in ("value", "slope", "slope_x"):
        assert values[name].diff().abs().max() < 0.05
    close(values["slope_x"][(x < -0.11) | (x > 3.11)], 0)


def test_gradient_terms(folder):
    problem = problem_of(HEAD + "(k(u)*u')' = k(1)", folder=folder)
    assert_gradient_terms_match_autograd(problem, model_of(lambda x: 1.5 + 2 * x.sin()), scatter(problem))


def test_reading_past_the_table_is_refused_where_that_is_certain(folder):
    with pytest.raises(InputError, match=r"spec.pde:4:.*runs from 0 to 3"):
        problem_of(HEAD + "u'' = k(x)", folder=folder)
