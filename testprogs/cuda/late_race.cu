// Its only kernel with shared memory has a race, and is first launched after 40 launches of another kernel.
// A filter of the sanitizer that is meant for that kernel must still report the race.
#include "work.cuh"

constexpr int BLOCK = 256, BLOCKS = 1024;

__global__ void heat_up(float *cells) { cells[blockIdx.x * BLOCK + threadIdx.x] += 1; }

__global__ void smear(float *cells) {
    __shared__ float tile[BLOCK];
    float value = cells[blockIdx.x * BLOCK + threadIdx.x];
    for (int pass = 0; pass < 8; pass++) {
        tile[threadIdx.x] = value;
        __syncthreads();
        value = (value + tile[(threadIdx.x + 1) % BLOCK]) / 2;
        __syncthreads();
    }
    // Two threads of different warps write one cell, with no barrier between them.
    if (blockIdx.x == 0 && (threadIdx.x == 0 || threadIdx.x == 64)) tile[0] = value + threadIdx.x;
    __syncthreads();
    cells[blockIdx.x * BLOCK + threadIdx.x] = value + tile[0];
}

int main() {
    float *cells;
    check(cudaMalloc(&cells, BLOCKS * BLOCK * sizeof *cells));
    check(cudaMemset(cells, 0, BLOCKS * BLOCK * sizeof *cells));
    for (int step = 0; step < 100; step++) {
        heat_up<<<BLOCKS, BLOCK>>>(cells);
        if (step >= 39) smear<<<BLOCKS, BLOCK>>>(cells);
        check(cudaDeviceSynchronize());
    }
    print_result(cells);
}
