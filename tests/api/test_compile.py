import copy
import inspect
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import torch

import pdec
from tests.support.runs import DECAY, DECAY_TABLE, ROD, write

pytestmark = pytest.mark.usefixtures("workplace")

HALF = torch.tensor([[0.5]], dtype=torch.float64)


def load_at_middle(problem):
    """With u = x^3 - 1.5 x^2, whose second derivative vanishes at 1/2, the residual there is the load."""
    return problem.residuals(lambda points: points**3 - 1.5 * points**2, HALF)["pde"].item() / torch.pi**2


def test_text_and_file_give_the_same_problem():
    from_text, from_file = pdec.compile(ROD, name="rod"), pdec.compile(write("rod.pde", ROD))
    assert from_text.manifest == from_file.manifest
    assert load_at_middle(from_text) == pytest.approx(2)


@pytest.mark.parametrize(("value", "expected"), [(5, 5), (-0.25, -0.25), (1e-7, 1e-7), ("3/4", 0.75), ("pi", torch.pi)])
def test_a_constant_takes_another_value(value, expected):
    assert load_at_middle(pdec.compile(ROD, const={"G": value})) == pytest.approx(expected)


def test_an_override_reaches_what_depends_on_it_and_keeps_the_lines():
    text = ROD.replace("const G = 2", "const a = (1 +\n  2), L = 1, G = 2*a  # load").replace("[0, 1]", "[0, L]")
    problem = pdec.compile(text, const={"a": 4, "L": 3})
    assert load_at_middle(problem) == pytest.approx(8)
    assert problem.manifest["coordinates"][0]["high"] == 3
    assert problem.manifest["source"]["text"].split("\n").index("u(0) = u(1) = 0") == 6


@pytest.mark.parametrize(
    ("const", "words"),
    [
        ({"g": 1}, "`g` is not a constant"),
        ({"u": 1}, "`u` is not a constant"),
        ({"G": "1\nu(0.5) = 0"}, "one expression"),
        ({"G": "1, H = 2"}, "one expression"),
        ({"G": "fast"}, "fast"),
    ],
)
def test_a_bad_override_is_refused(const, words):
    with pytest.raises(pdec.InputError, match=words):
        pdec.compile(ROD, const=const)


def test_the_generated_source_shows_in_inspect_and_tracebacks():
    problem = pdec.compile(ROD)
    assert inspect.getsource(type(problem)).startswith("class Problem(")
    with pytest.raises(ZeroDivisionError) as caught:
        problem.residuals(lambda points: 1 / 0, HALF)
    frames = [frame for frame in traceback.extract_tb(caught.tb) if frame.filename == inspect.getfile(type(problem))]
    assert frames and all(frame.line for frame in frames)
    assert copy.deepcopy(problem).manifest == problem.manifest
    assert not list(Path().iterdir())


def test_a_problem_shows_as_mathematics():
    latex = pdec.compile(ROD)._repr_latex_()
    assert latex.startswith("$$") and r"\sin" in latex


def test_text_finds_its_tables_in_the_folder_given():
    write("lab/decay.csv", DECAY_TABLE)
    problem = pdec.compile(DECAY, folder="lab")
    (readings,) = [entry["readings"] for entry in pdec.sample(problem).values() if "readings" in entry]
    assert len(readings) == 10


def test_a_sampled_batch_trains_a_plain_network():
    problem = pdec.compile(ROD)
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(problem.inputs, 8), torch.nn.Tanh(), torch.nn.Linear(8, problem.outputs))
    problem(net, pdec.sample(problem, points=20)).backward()
    assert all(weight.grad.abs().sum() > 0 for weight in net.parameters())


def test_importing_pdec_or_its_command_loads_nothing_heavy():
    check = "import sys, pdec.cli; assert not {'torch', 'sympy', 'numpy', 'lark'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
