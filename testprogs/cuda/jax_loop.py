"""Relaxes a small grid with one compiled function and two single operations in each step. Usage: jax_loop.py [STEPS]"""

import sys

import jax
import jax.numpy as jnp
from stopwatch import timed_range


@jax.jit
def smooth(grid: jax.Array) -> jax.Array:
    return (jnp.roll(grid, 1, 0) + jnp.roll(grid, -1, 0) + jnp.roll(grid, 1, 1) + jnp.roll(grid, -1, 1)) / 4


def simulate(steps: int) -> float:
    grid = jnp.arange(1024.0).reshape(32, 32)
    for _ in timed_range(steps):
        grid = smooth(grid)
        grid = grid * 0.99 + 1
    return float(grid[0, 0])


print(f"result {simulate(int(sys.argv[1]) if sys.argv[1:] else 15000):.4f}")
