"""Launches one small Triton kernel in a loop. Usage: triton_loop.py [STEPS]"""

import sys

import torch
import triton
import triton.language as tl
from stopwatch import timed_range

CELLS = 256


@triton.jit
def relax(cells: tl.tensor, count: tl.constexpr) -> None:
    addresses = cells + tl.arange(0, count)
    tl.store(addresses, tl.load(addresses) * 0.5 + 1)


def simulate(steps: int) -> float:
    cells = torch.zeros(CELLS, device="cuda")
    for _ in timed_range(steps):
        relax[(1,)](cells, CELLS)
    return cells[0].item()


print(f"result {simulate(int(sys.argv[1]) if sys.argv[1:] else 60000):.4f}")
