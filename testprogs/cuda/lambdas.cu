// Launches kernels that take extended lambdas. Compile it with --extended-lambda.
// With "overrun", each kernel writes past the end of the cells, for compute-sanitizer to find.
// Usage: lambdas [STEPS [overrun]]
#include "work.cuh"

template <class Body> __global__ void each(Body body) { body(threadIdx.x); }

namespace grid {

template <int Stride, class Body> __global__ void sweep(int count, Body body) {
    for (int cell = 0; cell < count; cell += Stride) body(cell);
}

void smooth(float *cells, int offset) {
    sweep<4><<<1, 1>>>(tide::CELLS, [=] __host__ __device__(int cell) { cells[cell + offset] *= 0.5f; });
}

} // namespace grid

int main(int argc, char **argv) {
    float *cells;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    check(cudaMemset(cells, 0, tide::CELLS * sizeof *cells));
    int offset = argc > 2 ? tide::CELLS : 0;
    for (long steps = argc > 1 ? std::atol(argv[1]) : 10000; steps > 0; steps--) {
        for (int pass = 0; pass < 3; pass++) each<<<1, 1>>>([=] __device__(int cell) { cells[cell + offset] += 1; });
        grid::smooth(cells, offset);
    }
    print_result(cells);
}
