// Asks for access to a peer that does not exist before each launch, as libraries do to be on the safe side.
// Usage: failing_peer_access [STEPS]
#include "work.cuh"

int main(int argc, char **argv) {
    float *cells;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    for (long steps = argc > 1 ? std::atol(argv[1]) : 30; steps > 0; steps--) {
        if (cudaDeviceEnablePeerAccess(0, 0) != cudaSuccess) cudaGetLastError();
        tide::limiter<<<1, tide::CELLS>>>(cells);
    }
    check(cudaDeviceSynchronize());
}
