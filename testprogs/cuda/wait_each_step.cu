// Waits for an event after each of many kernels of 10 ms.
// Usage: wait_each_step [STEPS]
#include "simmer.cuh"
#include "work.cuh"

int main(int argc, char **argv) {
    cudaEvent_t done;
    check(cudaEventCreate(&done));
    for (long steps = argc > 1 ? std::atol(argv[1]) : 150; steps > 0; steps--) {
        simmer<<<1, 1>>>(10000000);
        check(cudaEventRecord(done));
        check(cudaEventSynchronize(done));
    }
}
