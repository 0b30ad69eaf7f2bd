// The two kernels that the launch loop and its graph share, and a stopwatch.
#pragma once
#include "../host/laps.h"
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace tide {

constexpr int CELLS = 32;

template <int Order> __global__ void flux(float *cells) { cells[threadIdx.x] += Order; }

__global__ void limiter(float *cells) { cells[threadIdx.x] *= 0.5f; }

} // namespace tide

inline double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(error));
    std::exit(1);
}

// Waits for the GPU, and prints what the kernels computed.
inline void print_result(const float *cells) {
    float first;
    check(cudaMemcpy(&first, cells, sizeof first, cudaMemcpyDeviceToHost));
    std::printf("result %g\n", first);
}
