// One large kernel, built without code for any real GPU, so that the driver compiles it at the first launch.
#include "work.cuh"

__global__ void series(double *cells) {
    double x = cells[threadIdx.x];
#pragma unroll
    for (int term = 1; term < 1200; term++) x = exp(-x * x) + log1p(x * x) / term;
    cells[threadIdx.x] = x;
}

int main() {
    double *cells;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    series<<<1, tide::CELLS>>>(cells);
    check(cudaDeviceSynchronize());
}
