// Keeps the GPU busy, or only holds a context, until its standard input ends.
// Usage: neighbour busy|idle
#include "simmer.cuh"
#include "work.cuh"
#include <poll.h>

int main(int argc, char **argv) {
    const bool is_busy = argc > 1 && argv[1][0] == 'b';
    check(cudaFree(nullptr));
    std::puts("ready"), std::fflush(stdout);
    for (pollfd input{0, POLLIN}; !poll(&input, 1, is_busy ? 0 : -1); check(cudaDeviceSynchronize())) simmer<<<1, 1>>>(50000000);
}
