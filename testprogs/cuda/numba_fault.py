"""A Numba kernel writes far outside its array, late in a loop."""

import numpy

# Numba's CUDA target still uses this name, which NumPy 2.5 has removed.
numpy.row_stack = numpy.vstack

from numba import cuda


@cuda.jit(lineinfo=True)
def spread(cells, place):
    cells[place + cuda.threadIdx.x] = 1  # the fault


def main() -> None:
    cells = cuda.to_device(numpy.zeros(64, dtype=numpy.float32))
    for turn in range(3000):
        spread[1, 32](cells, 0)
        spread[1, 32](cells, 1 << 34 if turn == 2500 else 32)  # the launch
        if turn % 100 == 99:
            cuda.synchronize()


main()
