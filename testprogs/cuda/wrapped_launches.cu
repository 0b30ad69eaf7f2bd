// Launches lambdas through one wrapper, as programs on Kokkos or RAJA do. Usage: wrapped_launches TURNS [graph]
// With `graph`, one turn is captured, and then replayed.
#include <cstdio>
#include <cstdlib>

template <typename Body> __global__ void forall_kernel(int count, Body body) {
    if (threadIdx.x < count) body(threadIdx.x);
}

static cudaStream_t stream;

template <typename Body> void forall(int count, Body body) {
    forall_kernel<<<1, 32, 0, stream>>>(count, body);
}

template <int Order> __global__ void limit(float *cells) {
    cells[32 + threadIdx.x] += Order;
}

void step(float *cells) {
    forall(32, [=] __device__(int cell) { cells[cell] += 1; });
    forall(16, [=] __device__(int cell) { cells[cell] += 2; });
    forall(8, [=] __host__ __device__(int cell) { cells[cell] += 4; });
}

int main(int argc, char **argv) {
    const long turns = atol(argv[1]);
    float *cells, first;
    if (cudaMalloc(&cells, 64 * sizeof(float)) || cudaMemset(cells, 0, 64 * sizeof(float)) || cudaStreamCreate(&stream)) return 1;
    if (argc > 2) {
        cudaGraph_t graph;
        cudaGraphExec_t replay;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        step(cells);
        limit<3><<<1, 32, 0, stream>>>(cells);
        if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph)) return 1;
        for (long turn = 0; turn < turns; turn++) cudaGraphLaunch(replay, stream);
    } else {
        for (long turn = 0; turn < turns; turn++) step(cells);
        limit<3><<<1, 32, 0, stream>>>(cells);
    }
    if (cudaMemcpy(&first, cells, sizeof first, cudaMemcpyDeviceToHost)) return 1;
    printf("first %.0f\n", first);
}
