"""A Numba kernel writes far outside its array, late in a loop."""

import numpy
from numba import cuda


@cuda.jit(lineinfo=True)
def spread(cells, place):
    cells[place + cuda.threadIdx.x] = 1


def main():
    cells = cuda.to_device(numpy.zeros(64, dtype=numpy.float32))
    for turn in range(3000):
        spread[1, 32](cells, 0)
        spread[1, 32](cells, 1 << 34 if turn == 2500 else 32)
        if turn % 100 == 99:
            cuda.synchronize()


main()
