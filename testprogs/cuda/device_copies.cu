// Copies a small buffer to another on the device, again and again. Usage: device_copies COPIES
#include "work.cuh"

int main(int argc, char **argv) {
    const long copies = argc > 1 ? std::atol(argv[1]) : 20000;
    float *cells;
    check(cudaMalloc(&cells, 2048 * sizeof *cells));
    const double start = now();
    for (long copy = 0; copy < copies; copy++) check(cudaMemcpy(cells + 1024, cells, 4096, cudaMemcpyDeviceToDevice));
    check(cudaDeviceSynchronize());
    std::printf("loop %.4f\n", now() - start);
}
