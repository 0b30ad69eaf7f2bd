// A solver whose gather goes wrong in one late turn. Usage: late_faults direct | graph TURNS [WRONG_TURN]
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int CELLS = 64, SWEEPS = 40;

struct Grid {
    float *cells;
    long *turn;
};

__global__ void sweep(Grid grid) {
    grid.cells[threadIdx.x] *= 0.5f;
}

__device__ __forceinline__ void deposit(Grid grid, long cell) {
    grid.cells[cell] = 2; // the fault
}

__global__ void gather(Grid grid, long wrong_turn) {
    deposit(grid, threadIdx.x + (*grid.turn == wrong_turn && threadIdx.x == 9 ? 1L << 36 : 0)); // its caller
}

__global__ void next_turn(Grid grid) {
    *grid.turn += 1;
}

static void enqueue_turn(Grid grid, long wrong_turn, cudaStream_t stream) {
    next_turn<<<1, 1, 0, stream>>>(grid);
    for (int done = 0; done < SWEEPS; done++) sweep<<<1, CELLS, 0, stream>>>(grid);
    gather<<<1, CELLS, 0, stream>>>(grid, wrong_turn); // the launch
}

int main(int argc, char **argv) {
    const long turns = atol(argv[2]), wrong_turn = argc > 3 ? atol(argv[3]) : 0;
    constexpr size_t LARGE = 64 << 20;
    char *scratch;
    Grid grid;
    cudaStream_t stream;
    if (cudaStreamCreate(&stream) || cudaMalloc(&grid.cells, CELLS * sizeof(float)) || cudaMalloc(&grid.turn, sizeof(long))) return 2;
    // The driver sets and copies large blocks with kernels of its own, which must not shift the numbers of launches.
    if (cudaMalloc(&scratch, 2 * LARGE) || cudaMemset(scratch, 1, LARGE) || cudaMemcpy(scratch + LARGE, scratch, LARGE, cudaMemcpyDefault)) return 2;
    if (cudaMemset(grid.turn, 0, sizeof(long)) || cudaDeviceSynchronize()) return 2;

    cudaGraphExec_t replay = nullptr;
    if (std::string(argv[1]) == "graph") {
        cudaGraph_t graph;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        enqueue_turn(grid, wrong_turn, stream);
        if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph, 0)) return 2;
    }
    for (long turn = 1; turn <= turns; turn++) {
        if (replay) cudaGraphLaunch(replay, stream);
        else enqueue_turn(grid, wrong_turn, stream);
        if (turn % 16 == 0 && cudaStreamSynchronize(stream)) return 1;
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
