// Launches kernels for `dbgprof reach` on a real GPU. Usage: kernels TURNS [stray | slow | threads]
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

__global__ void relax(float *cells, long turn) {
    cells[threadIdx.x] += 1;
}

namespace tide {
template <int Order> __global__ void flux(float *cells, long turn, long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
    cells[threadIdx.x] += Order;
}
} // namespace tide

__global__ void stray(float *cells) {
    cells[1L << 40] = 1; // stray
}

int main(int argc, char **argv) {
    const long turns = atol(argv[1]);
    const std::string mode = argc > 2 ? argv[2] : "";
    float *cells, first;
    if (cudaMalloc(&cells, 32 * sizeof(float)) || cudaMemset(cells, 0, 32 * sizeof(float))) return 1;
    const auto loop = [=] {
        for (long turn = 1; turn <= turns; turn++) {
            relax<<<1, 32>>>(cells, turn);
            // With `slow`, seconds of launches are queued.
            if (turn % 1000 == 0 || mode == "slow") tide::flux<3><<<1, 32>>>(cells, turn, mode == "slow" ? 200'000'000 : 0);
        }
    };
    std::thread other;
    if (mode == "threads") other = std::thread(loop);
    loop();
    if (other.joinable()) other.join();
    if (mode == "stray") stray<<<1, 1>>>(cells);
    if (cudaMemcpy(&first, cells, sizeof first, cudaMemcpyDeviceToHost)) return 1;
    printf("first %.0f\n", first);
}
