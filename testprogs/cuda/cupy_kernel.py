"""Launches a kernel that CuPy compiles at run time."""

import cupy

SOURCE: str = 'extern "C" __global__ void smooth(float *cells, int turn) {\n    cells[threadIdx.x] += turn % 2;\n}\n'
smooth: cupy.RawKernel = cupy.RawKernel(SOURCE, "smooth", options=("-G",))
cells: cupy.ndarray = cupy.zeros(32, dtype=cupy.float32)
for turn in range(1, 30001):
    smooth((1,), (32,), (cells, cupy.int32(turn)))
    cells *= 1
print("first", cells[0])
