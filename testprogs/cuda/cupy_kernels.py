"""Launches a kernel that CuPy compiles at run time, and times it with CUDA events. With the argument `debug` it has -G."""

import sys

import cupy

LAUNCHES: int = 400
SOURCE: str = """extern "C" __global__ void settle(float *cells) {
    float value = cells[blockIdx.x * 256 + threadIdx.x];
    for (int round = 0; round < 20000; round++) value = value * 0.999f + 0.01f;
    cells[blockIdx.x * 256 + threadIdx.x] = value;
}"""

settle = cupy.RawKernel(SOURCE, "settle", options=("-G",) if "debug" in sys.argv else ())
cells = cupy.zeros(1 << 20, dtype=cupy.float32)
settle.compile()
before, after = cupy.cuda.Event(), cupy.cuda.Event()
before.record()
for _ in range(LAUNCHES):
    settle((cells.size // 256,), (256,), (cells,))
after.record()
after.synchronize()
print(f"events {cupy.cuda.get_elapsed_time(before, after) / 1000:.4f}\nlaunches {LAUNCHES}\nresult {cells[0].get()}")
