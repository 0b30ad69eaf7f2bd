// A kernel that runs for a given number of nanoseconds.
#pragma once

__device__ static unsigned long long nanoseconds() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__global__ void simmer(unsigned long long length) {
    for (unsigned long long start = nanoseconds(); nanoseconds() - start < length;) {}
}
