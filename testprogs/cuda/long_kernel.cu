// One kernel that runs for a given time while the host waits for it.
// Usage: long_kernel [SECONDS]
#include "work.cuh"

__device__ static unsigned long long nanoseconds() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void simmer(unsigned long long length) {
    for (unsigned long long start = nanoseconds(); nanoseconds() - start < length;) {}
}

int main(int argc, char **argv) {
    check(cudaFree(nullptr));
    simmer<<<1, 1>>>(1e9 * (argc > 1 ? std::atof(argv[1]) : 2));
    double start = now();
    check(cudaDeviceSynchronize());
    std::printf("sync %.3f\n", now() - start);
}
