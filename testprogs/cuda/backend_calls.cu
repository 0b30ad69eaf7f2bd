// Repeats a CUDA call that is not a launch.
// Usage: backend_calls memset | memset-async | stream | attributes | occupancy | device [TIMES]
#include "work.cuh"
#include <string_view>

int main(int argc, char **argv) {
    const std::string_view call = argc > 1 ? argv[1] : "";
    const long times = argc > 2 ? std::atol(argv[2]) : 10000;
    float *cells;
    cudaStream_t stream;
    cudaFuncAttributes attributes;
    int blocks, device;
    check(cudaMalloc(&cells, sizeof(float) << 20));
    const double start = now();
    for (long turn = 0; turn < times; turn++) {
        if (call == "memset") check(cudaMemset(cells, 0, 4096 * sizeof *cells));
        else if (call == "memset-async") check(cudaMemsetAsync(cells, 0, sizeof(float) << 20));
        else if (call == "stream") check(cudaStreamCreate(&stream)), check(cudaStreamDestroy(stream));
        else if (call == "attributes") check(cudaFuncGetAttributes(&attributes, tide::limiter));
        else if (call == "occupancy") check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tide::limiter, 128, 0));
        else if (call == "device") check(cudaGetDevice(&device));
        else return 2;
    }
    check(cudaDeviceSynchronize());
    std::printf("loop %.4f\n", now() - start);
}
