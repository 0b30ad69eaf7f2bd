"""One of two calls of a Triton kernel gets a wild offset, late in a loop."""

import torch
import triton
import triton.language as tl

CELLS = 128


@triton.jit
def shift(cells: tl.tensor, offset: tl.tensor, count: tl.constexpr) -> None:
    tl.store(cells + tl.load(offset) + tl.arange(0, count), 1.0)  # the fault


def simulate() -> None:
    cells = torch.zeros(CELLS, device="cuda")
    none, wild = (torch.tensor([offset], device="cuda") for offset in (0, 1 << 35))
    for turn in range(6000):
        shift[(1,)](cells, none, CELLS)
        shift[(1,)](cells, wild if turn == 5000 else none, CELLS)  # the launch
        cells *= 0.5
    print(cells.sum().item())


simulate()
