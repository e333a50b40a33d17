"""JAX, with derivatives by nested forward mode and the whole step under one `jit`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.example_libraries.optimizers import adam

from benchmarks.adam_step.timing import LAP, RATE, WEIGHT, Size, Tick, residual
from benchmarks.peers.problems import CONTESTS

Field = Callable[[Array, Array], Array]
Layers = list[tuple[Array, Array]]


def by_x(field: Field) -> Field:
    return lambda x, t: jax.jvp(lambda moved: field(moved, t), (x,), (jnp.ones_like(x),))[1]


def by_t(field: Field) -> Field:
    return lambda x, t: jax.jvp(lambda moved: field(x, moved), (t,), (jnp.ones_like(t),))[1]


def loss(layers: Layers, problem: str, enhanced: bool, x: Array, t: Array) -> Array:
    def u(x: Array, t: Array) -> Array:
        units = jnp.stack([x, t], -1)
        for matrix, bias in layers[:-1]:
            units = jnp.tanh(units @ matrix + bias)
        return CONTESTS[problem].ansatz(jnp, (units @ layers[-1][0] + layers[-1][1])[:, 0], x, t)

    def r(x: Array, t: Array) -> Array:
        return residual(problem, *(field(x, t) for field in (u, by_x(u), by_t(u), by_x(by_x(u)))))

    terms = [(1, r), (WEIGHT, by_x(r)), (WEIGHT, by_t(r))] if enhanced else [(1, r)]
    return sum(weight * jnp.mean(term(x, t) ** 2) for weight, term in terms)


def train(size: Size, enhanced: bool, steps: int, tick: Tick) -> None:
    rng = np.random.default_rng(0)
    x, t = (jnp.asarray(rng.uniform(low, 1, size.points)) for low in (-1, 0))
    matrices = [rng.normal(0, (2 / sum(shape)) ** 0.5, shape) for shape in pairwise(size.layers)]
    begin, update, layers_of = adam(RATE)

    @jax.jit
    def advance(step: int, state: Any, x: Array, t: Array) -> Any:
        return update(step, jax.grad(loss)(layers_of(state), size.problem, enhanced, x, t), state)

    state = begin([(jnp.asarray(matrix), jnp.zeros(matrix.shape[1])) for matrix in matrices])
    for step in range(steps):
        state = advance(step, state, x, t)
        if step % LAP == 0:
            jax.block_until_ready(state)
            tick()
