"""Trains a small network with JAX for 12 steps. Nothing in it marks steps."""

from itertools import pairwise

import jax
import jax.numpy as jnp


def loss(weights, inputs, targets):
    for number, layer in enumerate(weights[:-1]):
        with jax.named_scope(f"layer{number}"):
            inputs = jax.nn.gelu(inputs @ layer)
    return jnp.mean((inputs @ weights[-1] - targets) ** 2)


@jax.jit
def step(weights, inputs, targets):
    value, gradients = jax.value_and_grad(loss)(weights, inputs, targets)
    return [layer - 0.1 * gradient for layer, gradient in zip(weights, gradients, strict=True)], value


key = jax.random.key(0)
weights = [jax.random.normal(key, shape) * 0.02 for shape in pairwise([1024, 2048, 2048, 2048, 16])]
for _ in range(12):
    key, batch_key = jax.random.split(key)
    weights, value = step(weights, jax.random.normal(batch_key, (512, 1024)), jnp.ones((512, 16)))  # step
print(float(value))
