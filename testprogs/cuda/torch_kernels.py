"""Launches one of PyTorch's kernels, and times it with CUDA events.

With the argument `profile-early` or `profile-late`, torch.profiler starts before or after CUDA does, and counts the kernel too.
"""

import contextlib
import sys

import torch

LAUNCHES: int = 500

mode = sys.argv[1] if len(sys.argv) > 1 else ""
if mode != "profile-early":
    torch.ones(1, device="cuda").sin_().item()
with torch.profiler.profile() if mode else contextlib.nullcontext() as profile:
    cells = torch.ones(1 << 28, device="cuda")
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    cells[:1024].cos_()
    before.record()
    for _ in range(LAUNCHES):
        cells.cos_()
    after.record()
    after.synchronize()
print(f"events {before.elapsed_time(after) / 1000:.4f}\nlaunches {LAUNCHES + 1}\nresult {cells[0].item()}")
if mode:
    print("profiled", sum(event.count for event in profile.key_averages() if "cos_kernel" in event.key))
