// The launch loop's work, captured in a graph of a hundred steps.
// Usage: graph [STEPS]
#include "work.cuh"

constexpr int STEPS_PER_GRAPH = 100;

static cudaGraphExec_t capture(float *cells, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int step = 0; step < STEPS_PER_GRAPH; step++) {
        for (int axis = 0; axis < 3; axis++) tide::flux<3><<<1, tide::CELLS, 0, stream>>>(cells);
        tide::limiter<<<1, tide::CELLS, 0, stream>>>(cells);
    }
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    return executable;
}

int main(int argc, char **argv) {
    float *cells;
    cudaStream_t stream;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    check(cudaMemset(cells, 0, tide::CELLS * sizeof *cells));
    check(cudaStreamCreate(&stream));
    cudaGraphExec_t graph = capture(cells, stream);
    double start = now();
    for (long steps = argc > 1 ? std::atol(argv[1]) : 40000; steps > 0; steps -= STEPS_PER_GRAPH)
        check(cudaGraphLaunch(graph, stream));
    print_result(cells);
    std::printf("graphs %.3f\n", now() - start);
}
