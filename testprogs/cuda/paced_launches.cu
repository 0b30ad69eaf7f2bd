// A loop of tiny launches.
#include "../host/pace.h"

__global__ void warm(float *cell) { *cell += 1; }

int main() {
    float *cell;
    if (cudaMalloc(&cell, sizeof *cell) != cudaSuccess) return 1;
    AT_ITS_OWN_PACE(50, warm<<<1, 1>>>(cell))
}
