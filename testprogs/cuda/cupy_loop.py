"""A heat equation in CuPy, with one kernel of its own and two of CuPy's in each step. Usage: cupy_loop.py [STEPS]"""

import sys

import cupy
from stopwatch import timed_range

CELLS = 256
SOURCE = """
extern "C" __global__ void diffuse(const float *before, float *after) {
    int cell = threadIdx.x;
    after[cell] = (before[max(cell - 1, 0)] + before[cell] + before[min(cell + 1, blockDim.x - 1)]) / 3;
}
"""


def simulate(steps: int) -> float:
    diffuse = cupy.RawKernel(SOURCE, "diffuse")
    heat, smoothed = cupy.arange(CELLS, dtype=cupy.float32), cupy.empty(CELLS, dtype=cupy.float32)
    for _ in timed_range(steps):
        diffuse((1,), (CELLS,), (heat, smoothed))
        heat = smoothed * 0.99 + 1
    return float(heat[0])


print(f"result {simulate(int(sys.argv[1]) if sys.argv[1:] else 20000):.4f}")
