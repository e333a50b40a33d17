"""ScimBa on JAX with its best known settings: energy natural gradient on 4000 resampled points, a 3x20 network."""

import jax
import jax.numpy as jnp
from scimba_jax.domains.meshless_domains.domains_1d import Segment1D
from scimba_jax.nonlinear_approximation.approximation_spaces.approximation_spaces import ApproximationSpace
from scimba_jax.nonlinear_approximation.integration.monte_carlo import DomainSampler, TensorizedSampler
from scimba_jax.nonlinear_approximation.integration.monte_carlo_time import UniformTimeSampler
from scimba_jax.nonlinear_approximation.networks.mlp import MLP
from scimba_jax.nonlinear_approximation.numerical_solvers.projectors import Projector
from scimba_jax.physical_models.temporal_pde.allen_cahn import AllenCahnND
from scimba_jax.physical_models.temporal_pde.viscous_burgers import ViscousBurgers1D

from benchmarks.classical import Array
from benchmarks.peers.race import Entry, Stopwatch, constrained
from benchmarks.references import DIFFUSIVITY, VISCOSITY

POINTS = 4000
STEPS_BETWEEN_SCORES = 20


def build(problem: str, key: jax.Array) -> Projector:
    interval, times = Segment1D((-1.0, 1.0), is_main_domain=True), (0.0, 1.0)
    if problem == "burgers":
        model, options = ViscousBurgers1D(interval, times, sigma=VISCOSITY, bc="strong", ic="strong"), {}
    else:
        model = AllenCahnND(interval, times, epsilon_sq=DIFFUSIVITY, alpha=5.0, bc=None, ic=None)
        options = {"matrix_regularization": 1e-8}
    space = ApproximationSpace(
        {"x": 1},
        [(MLP(2, 1, hidden_sizes=[20, 20, 20], key=key), "scalar", None)],
        model_type="t_x",
        post_processing=lambda raw, t, x: constrained(problem, jnp, raw, x, t),
    )
    samplers = [UniformTimeSampler(times), DomainSampler(interval)]
    sampler = TensorizedSampler(samplers, model_type="t_x", bc=False, ic=False)
    return Projector(model, space, sampler, optimizer="ENG", **options)


def solve(entry: Entry, stopwatch: Stopwatch) -> None:
    def predict(x: Array, t: Array) -> jax.Array:
        return projector.evaluate(jnp.asarray(t[:, None]), jnp.asarray(x[:, None]))

    key = jax.random.PRNGKey(entry.seed)
    projector = build(entry.problem, key)
    while True:
        key, projector = projector.project(key, projector.space, STEPS_BETWEEN_SCORES, POINTS, resample=True)
        # JAX works asynchronously: the steps must end before the clock stops.
        jax.block_until_ready(projector.best_loss)
        if stopwatch.check(predict):
            return
