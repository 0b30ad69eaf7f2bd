// A loop of five kernels, of which only `blur` uses shared memory. It times itself with a stopwatch and with CUDA events.
// Usage: heat STEPS CELLS ROUNDS [wait|graph]. With `wait`, each step copies a value back.
#include "work.cuh"
#include <fstream>
#include <string>
#include <unistd.h>

constexpr int BLOCK = 256;

__device__ int cell() { return blockIdx.x * BLOCK + threadIdx.x; }
__global__ void source(float *cells) { cells[cell()] += 1; }
__global__ void damp(float *cells) { cells[cell()] *= 0.99f; }
__global__ void clamp(float *cells) { cells[cell()] = fminf(cells[cell()], 50); }

__global__ void react(float *cells, int rounds) {
    float value = cells[cell()];
    for (int round = 0; round < rounds; round++) value = value * 0.999f + 0.01f;
    cells[cell()] = value;
}

__global__ void blur(float *cells) {
    __shared__ float tile[BLOCK];
    float value = cells[cell()];
    for (int pass = 0; pass < 8; pass++) {
        tile[threadIdx.x] = value;
        __syncthreads();
        value = (value + tile[(threadIdx.x + 1) % BLOCK]) / 2;
        __syncthreads();
    }
    cells[cell()] = value;
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    const long steps = std::atol(argv[1]);
    const int blocks = std::atoi(argv[2]) / BLOCK, rounds = std::atoi(argv[3]);
    const std::string mode = argc > 4 ? argv[4] : "";
    float *cells, first, milliseconds;
    cudaStream_t stream;
    cudaEvent_t before, after;
    check(cudaMalloc(&cells, blocks * BLOCK * sizeof *cells));
    check(cudaMemset(cells, 0, blocks * BLOCK * sizeof *cells));
    check(cudaStreamCreate(&stream)), check(cudaEventCreate(&before)), check(cudaEventCreate(&after));
    auto step = [&] {
        source<<<blocks, BLOCK, 0, stream>>>(cells);
        blur<<<blocks, BLOCK, 0, stream>>>(cells);
        react<<<blocks, BLOCK, 0, stream>>>(cells, rounds);
        damp<<<blocks, BLOCK, 0, stream>>>(cells);
        clamp<<<blocks, BLOCK, 0, stream>>>(cells);
    };
    cudaGraphExec_t replay = nullptr;
    if (cudaGraph_t graph; mode == "graph") {
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)), step();
        check(cudaStreamEndCapture(stream, &graph)), check(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    }
    const double start = now();
    check(cudaEventRecord(before, stream));
    for (long turn = 0; turn < steps; turn++) {
        replay ? check(cudaGraphLaunch(replay, stream)) : step();
        if (mode == "wait") check(cudaMemcpy(&first, cells, sizeof first, cudaMemcpyDeviceToHost));
    }
    check(cudaEventRecord(after, stream)), check(cudaEventSynchronize(after));
    check(cudaEventElapsedTime(&milliseconds, before, after));
    std::printf("loop %.4f\nevents %.4f\nlaunches %ld\n", now() - start, milliseconds / 1000, 5 * steps);
    long pages, resident_pages;
    std::ifstream("/proc/self/statm") >> pages >> resident_pages;
    std::printf("resident_kib %ld\n", resident_pages * getpagesize() / 1024);
    print_result(cells);
}
