"""Every benchmark spec compiles, has a truth, and is satisfied by its `exact` lines."""

import numpy as np
import pytest
import torch

import pdec
from benchmarks.paper.examples import EXAMPLES
from benchmarks.problems import PROBLEMS
from benchmarks.scoring import exact_model, exact_values, names, scattered_points
from benchmarks.truths import TRUTHS
from benchmarks.units import UNITS
from benchmarks.variants import variant
from pdec.geometry import Domain


def misfits(problem, model):
    """The largest residual of each term, by its kind and name."""
    manifest = problem.manifest
    domain, rng = Domain(manifest, problem.functions, problem.folder), np.random.default_rng(0)
    known = exact_values(problem, torch.tensor(scattered_points(problem, 50)))
    rules = {
        name: domain.region(place, place["line"]).quadrature(2)
        for name, place in manifest.get("quadrature", {}).items()
    }
    extras = {
        "inferred": {name: known[name][0] for name in names(problem, "inferred")},
        "quadrature": {name: {key: torch.tensor(part) for key, part in rule.items()} for name, rule in rules.items()},
    }
    found = {}
    for block in manifest["blocks"]:
        if block["kind"] in ("equation", "condition", "interface"):
            sample = domain.region(block["region"], block["line"]).sample(40, rng)
            given = extras | {"normals": None if sample.normals is None else torch.tensor(sample.normals)}
            wanted = {key: value for key, value in given.items() if key in problem.Derivatives.__dataclass_fields__}
            terms = problem.blocks[block["name"]](problem.Derivatives(model, torch.tensor(sample.points), **wanted))
            found |= {(block["kind"], name): values.abs().max().item() for name, values in terms.items()}
    return found


def assert_exact_lines_solve(problem):
    """Residuals have units, so each is compared with that of a slightly wrong solution."""
    exact = exact_model(problem)
    low, high = (torch.tensor([axis[end] for axis in problem.manifest["coordinates"]]) for end in ("low", "high"))
    spread = exact(torch.tensor(scattered_points(problem, 500))).std(0)

    def wrong(points):
        return exact(points) + spread * torch.exp(((points - low) / (high - low)).sum(-1, keepdim=True))

    allowed = {term: 1e-4 * size for term, size in misfits(problem, wrong).items()}
    # The two sides of an interface are a hair apart, so even a continuous field differs a little across it.
    allowed |= {term: size + 1e-6 * spread.max().item() for term, size in allowed.items() if term[0] == "interface"}
    assert [term for term, misfit in misfits(problem, exact).items() if not misfit <= allowed[term]] == []


@pytest.mark.parametrize("name", PROBLEMS)
def test_problem_compiles_and_has_a_truth(name):
    problem = pdec.compile(PROBLEMS[name])
    if name in TRUTHS:
        assert list(TRUTHS[name](*scattered_points(problem, 20).T)) == names(problem, "fields")
    else:
        assert_exact_lines_solve(problem)


@pytest.mark.parametrize("name", UNITS)
def test_problem_is_the_same_in_other_units(name):
    factors = dict(zip(UNITS[name], (1e-6, 1e6, 1e3), strict=False))
    original, rescaled = pdec.compile(PROBLEMS[name]), pdec.compile(PROBLEMS[name], const=factors)
    before, after = (
        exact_model(problem)(torch.tensor(scattered_points(problem, 50))) for problem in (original, rescaled)
    )
    assert torch.allclose(after / factors["unit_value"], before)
    assert_exact_lines_solve(rescaled)


@pytest.mark.parametrize("name", [name for name, example in EXAMPLES.items() if example.ansatz])
def test_published_ansatz_meets_every_condition(name):
    with variant(name, EXAMPLES[name].ansatz) as problem:
        terms = [
            term for block in problem.manifest["blocks"] if block["kind"] == "condition" for term in block["terms"]
        ]
    assert terms and all(term.get("met") for term in terms)
