// One kernel that runs for a given time while the host waits for it, spinning or asleep.
// Usage: long_kernel [SECONDS [blocking]]
#include "simmer.cuh"
#include "work.cuh"

int main(int argc, char **argv) {
    if (argc > 2) check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    check(cudaFree(nullptr));
    simmer<<<1, 1>>>(1e9 * (argc > 1 ? std::atof(argv[1]) : 2));
    double start = now();
    check(cudaDeviceSynchronize());
    std::printf("sync %.3f\n", now() - start);
}
