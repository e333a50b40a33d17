"""ScimBa on JAX in float64, with the best settings found: energy natural gradient on resampled points, a 3x20 network.

Also tried on Burgers and Allen-Cahn: 2,000 and 1,500 points with a regularisation of 1e-8, which stalled. Tried among
the other three: 300 to 1,000 points, a 2x28 network, a regularisation of 1e-8, Armijo's line search, RATATAM-LM and
self-scaled Broyden. None was clearly sooner, since most of the time goes to compiling.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scimba_jax.domains.meshless_domains.domains_1d import Segment1D
from scimba_jax.domains.meshless_domains.domains_nd import HypercubeND
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.integration.monte_carlo import DomainSampler, TensorizedSampler
from scimba_jax.nonlinear_approximation.integration.monte_carlo_time import UniformTimeSampler
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.physical_models.abstract_physical_model import AbstractPhysicalModel
from scimba_jax.physical_models.elliptic_pde.laplacians import LaplacianDirichletND
from scimba_jax.physical_models.elliptic_pde.navier_stokes_stationary import NavierStokesND
from scimba_jax.physical_models.temporal_pde.allen_cahn import AllenCahnND
from scimba_jax.physical_models.temporal_pde.heat_equations import AnisotropicHeatND
from scimba_jax.physical_models.temporal_pde.viscous_burgers import ViscousBurgers1D

from benchmarks.classical import Array
from benchmarks.peers.problems import CONDUCTIVITY, CONTESTS, FLOW_VISCOSITY, poisson_source
from benchmarks.peers.race import Entry, Stopwatch
from benchmarks.references import DIFFUSIVITY, VISCOSITY


@dataclass(frozen=True)
class Recipe:
    points: int
    steps_between_scores: int
    regularisation: float = 1e-6


RECIPES = {
    "burgers": Recipe(4000, 20),
    "allen_cahn": Recipe(4000, 20, regularisation=1e-8),
    "kovasznay": Recipe(300, 5),
    "poisson_3d": Recipe(500, 5),
    "heat_2d": Recipe(700, 5, regularisation=1e-7),
}


def physical_model(problem: str) -> AbstractPhysicalModel:
    box = CONTESTS[problem].box
    match problem:
        case "burgers":
            return ViscousBurgers1D(Segment1D(box[0], True), box[1], sigma=VISCOSITY, bc="strong", ic="strong")
        case "allen_cahn":
            return AllenCahnND(Segment1D(box[0], True), box[1], epsilon_sq=DIFFUSIVITY, alpha=5.0, bc=None, ic=None)
        case "kovasznay":
            return NavierStokesND(HypercubeND(box, True), nu=FLOW_VISCOSITY, bc_residuals={})
        case "poisson_3d":
            return LaplacianDirichletND(HypercubeND(box, True), lambda x: -poisson_source(jnp, *x[:, None]), "strong")
    conduction = CONDUCTIVITY * np.eye(2)
    return AnisotropicHeatND(HypercubeND(box[:2], True), box[2], A=conduction, bc="strong", ic="strong")


def build(problem: str, recipe: Recipe, key: jax.Array) -> Projector:
    def constrained(raw: jax.Array, *time_and_place: jax.Array) -> jax.Array:
        *time, place = time_and_place
        return CONTESTS[problem].ansatz(jnp, raw, *place[:, None], *time)

    model = physical_model(problem)
    times = [UniformTimeSampler(model.time_domain)] if model.time_domain else []
    kind, outputs = "t_x" if times else "x", 3 if problem == "kovasznay" else 1
    net = MLP(model.dim, outputs, hidden_sizes=[20, 20, 20], key=key)
    nets = [(net, "scalar", None) if outputs == 1 else (net, "vec", outputs)]
    space = ApproximationSpace({"x": model.main_domain.dim}, nets, model_type=kind, post_processing=constrained)
    sampler = TensorizedSampler([*times, DomainSampler(model.main_domain)], model_type=kind, bc=False, ic=False)
    return Projector(model, space, sampler, optimizer="ENG", matrix_regularization=recipe.regularisation)


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    def predict(points: Array) -> jax.Array:
        parts = [points[:, -1:], points[:, :-1]] if projector.model.time_domain else [points]
        return projector.evaluate(*map(jnp.asarray, parts))

    key, recipe = jax.random.PRNGKey(entry.seed), RECIPES[entry.problem]
    projector = build(entry.problem, recipe, key)
    while True:
        key, projector = projector.project(key, projector.space, recipe.steps_between_scores, recipe.points)
        # JAX works asynchronously: the steps must end before the clock stops.
        jax.block_until_ready(projector.best_loss)
        if stopwatch.check(predict):
            return
