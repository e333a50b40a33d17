"""Numbers that SymPy would work on for ever keep their value, and equations past a limit are refused."""

import pytest
import torch

from pdec.errors import InputError
from tests.support.compiled import close, network, problem_of, source_of

P = 0.987654321
ROD = f"space x in [1, 24]\ntime t in [0, {P}]\nfield u(x, t)\nconst a = {P}\nu_t = u_xx\n"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (f"u = x^{P} on x = 24", 24**P),
        (f"u = (x*(1 + t))^{P} on x = 24", (24 * (1 + P)) ** P),
        (f"u = x^t on t = {P}\nu = x^t on x = 24", 24**P),
        (f"u = exp(t*log(x)) on t = {P}\nu = exp(t*log(x)) on x = 24", 24**P),
        (f"u = x^{P} on t = 0\nu = x^{P} on boundary", 24**P),
        ("u = x^a on x = 24\nansatz u = x^a + (x - 24)*net", 24**P),
    ],
)
def test_a_power_of_numbers_that_appears_on_a_face(condition, expected):
    model = problem_of(ROD + condition).constrain(network(2, 1))
    close(model(torch.tensor([[24, P]], dtype=torch.float64)), expected)


def test_a_power_of_constants_as_a_bound():
    problem = problem_of(f"const a = 24, b = {P}\nspace x in [0, a^b]\nfield u(x)\nu' = 1\nu(a^b) = 0")
    assert problem.manifest["coordinates"][0]["high"] == pytest.approx(24**P)


@pytest.mark.parametrize(
    "formula",
    [
        " + ".join(f"{n % 7 + 2}*x^{n}" for n in range(5000)),
        " else ".join(f"{n} if x < {n}/3000" for n in range(1, 3000)) + " else 0",
    ],
    ids=["polynomial", "conditional"],
)
def test_a_very_long_equation_is_refused(formula):
    with pytest.raises(InputError, match=r"spec.pde:3:\d+: error: .*the limit"):
        source_of(f"space x in [0, 1]\nfield u(x)\nu' = ({formula})")
