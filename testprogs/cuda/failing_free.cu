// Frees a pointer that is not the device's in each step, and ignores the error.
// Usage: failing_free [STEPS]
#include "work.cuh"

static void release(void *maybe_on_device) {
    cudaFree(maybe_on_device);
    cudaGetLastError();
}

int main(int argc, char **argv) {
    int on_host;
    check(cudaFree(nullptr));
    double seconds = 0;
    for (long steps = argc > 1 ? std::atol(argv[1]) : 300; steps > 0; steps--) LAP(seconds, release(&on_host));
    report_laps("loop", seconds);
}
