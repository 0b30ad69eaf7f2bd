// Two kernels in a loop, to be stopped and stepped in. Usage: heat [STEPS [WARPS [stray | assert | urgent | timer]]]
// cases/sessions.toml names the lines that end in a comment.
#include <cassert>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/time.h>

constexpr int CELLS = 1 << 17;
static volatile int signals;

__global__ void warm(float *cells) { cells[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void relax(float *cells, int step) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = cells[cell]; // first
    for (int near = 1; near <= 8; near++) {
        sum += cells[cell + near];
        sum *= 0.5f;
    }
    if (step < 0)
        cells[cell] = 0; // never
    cells[cell] = sum; // last
}

__global__ void settle(float *cells, int turns) {
    float sum = 0;
    for (int turn = 0; turn < turns; turn++) sum += cells[turn]; // loop
    cells[0] = sum; // after
}

__global__ void stray(float *cells, long index, bool asserts) {
    assert(!asserts); // assert
    cells[index] = 1; // stray
}

int main(int argc, char **argv) {
    const int steps = argc > 1 ? std::atoi(argv[1]) : 10, warps = argc > 2 ? std::atoi(argv[2]) : 1;
    const std::string extra = argc > 3 ? argv[3] : "";
    float *cells, first;
    if (cudaMalloc(&cells, CELLS * sizeof(float)) || cudaMemset(cells, 0, CELLS * sizeof(float))) return 1;
    for (int signal : {SIGURG, SIGALRM}) std::signal(signal, [](int) { signals = signals + 1; });
    const itimerval every_100_ms{{0, 100000}, {0, 100000}};
    if (extra == "timer") setitimer(ITIMER_REAL, &every_100_ms, nullptr);
    const auto began = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; step++) {
        relax<<<warps, 32>>>(cells, step);
        warm<<<warps, 32>>>(cells);
        cudaMemcpy(&first, cells, sizeof first, cudaMemcpyDeviceToHost);
        if (extra == "urgent") std::raise(SIGURG);
        while (extra == "timer" && signals <= step) {}
    }
    settle<<<1, 32>>>(cells, 300);
    if (extra == "stray" || extra == "assert") stray<<<1, 1>>>(cells, 1L << 40, extra == "assert");
    const cudaError_t error = cudaDeviceSynchronize();
    std::printf("loop %.4f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    return error != cudaSuccess;
}
