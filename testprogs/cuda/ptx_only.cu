// Large kernels, built without code for any real GPU, so that the driver compiles them at the first launch.
#include "work.cuh"

template <int Seed> __global__ void series(double *cells) {
    double x = cells[threadIdx.x];
#pragma unroll
    for (int term = 1; term < 40; term++) x = exp(-x * x) + log1p(x * x) / (term + Seed);
    cells[threadIdx.x] = x;
}

template <int Seed> void launch_all(double *cells) {
    series<Seed><<<1, tide::CELLS>>>(cells);
    if constexpr (Seed > 0) launch_all<Seed - 1>(cells);
}

int main() {
    double *cells;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    launch_all<10>(cells);
    check(cudaDeviceSynchronize());
}
