// For programs that use the driver API.
#pragma once
#include "work.cuh"
#include <cuda.h>

inline void check(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    std::fprintf(stderr, "CUDA driver error %d\n", result);
    std::exit(1);
}
