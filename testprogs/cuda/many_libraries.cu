// Loads many libraries and keeps them. Each reaches the GPU lazily, in its first launch.
// Usage: many_libraries [COUNT]
#include "driver.cuh"

int main(int argc, char **argv) {
    float *cells;
    void *arguments[] = {&cells};
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    for (long count = argc > 1 ? std::atol(argv[1]) : 600; count > 0; count--) {
        CUlibrary library;
        CUkernel scale;
        check(cuLibraryLoadFromFile(&library, "plugin.cubin", nullptr, nullptr, 0, nullptr, nullptr, 0));
        check(cuLibraryGetKernel(&scale, library, "scale"));
        check(cuLaunchKernel((CUfunction)scale, 1, 1, 1, tide::CELLS, 1, 1, 0, nullptr, arguments, nullptr));
    }
    check(cudaDeviceSynchronize());
}
