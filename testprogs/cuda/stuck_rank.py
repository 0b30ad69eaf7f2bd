"""In the last turn rank 2 is stuck, and the others wait for it. Usage: torchrun ... stuck_rank.py host | kernel | slow

With `slow` nothing is stuck: the job launches a kernel every half second, and prints only at its end.
"""

import sys
import time

import torch
import triton
import triton.language as tl
from torch import distributed


# It gives up after about a minute, so that it never holds a shared GPU for good.
@triton.jit
def await_halo(has_halo: tl.tensor, tries: tl.tensor) -> None:
    left = tl.load(tries)
    while (left > 0) & (tl.load(has_halo, volatile=True) == 0):  # stuck in the kernel
        left -= 1


def train(mode: str) -> None:
    has_halo, few, many = (torch.tensor([value], device="cuda") for value in (0, 1, 400_000_000))
    for turns_left in range(40, 0, -1):
        is_stuck = turns_left == 1 and distributed.get_rank() == 2
        if is_stuck:
            print("last turn", flush=True)
        await_halo[(1,)](has_halo, many if is_stuck and mode == "kernel" else few)
        torch.cuda.synchronize()
        if is_stuck and mode == "host":
            time.sleep(60)  # stuck on the host
        time.sleep(0.5 if mode == "slow" else 0)
        distributed.barrier()


distributed.init_process_group("gloo")
train(sys.argv[1])
distributed.destroy_process_group()
