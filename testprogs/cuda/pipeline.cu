// A worker thread that feeds its own stream: a few launches, then a copy of the result.
// Usage: pipeline [ROUNDS]
#include "work.cuh"
#include <thread>

static void feed(long rounds) {
    float *cells, first;
    cudaStream_t stream;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    check(cudaStreamCreate(&stream));
    for (long round = 0; round < rounds; round++) {
        for (int stage = 0; stage < 10; stage++) tide::flux<1><<<1, tide::CELLS, 0, stream>>>(cells);
        check(cudaMemcpyAsync(&first, cells, sizeof first, cudaMemcpyDeviceToHost, stream));
    }
}

int main(int argc, char **argv) { std::thread(feed, argc > 1 ? std::atol(argv[1]) : 2000).join(); }
