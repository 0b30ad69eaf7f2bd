// In the last turn rank 2 waits for a flag that nobody sets, and the others wait for it. Usage: stuck_gpu_rank host | kernel
#include <cstdio>
#include <mpi.h>
#include <string>
#include <unistd.h>

// It gives up after about a minute, so that it never holds a shared GPU for good.
__global__ void await_halo(volatile int *has_halo, bool is_stuck) {
    for (long long start = clock64(); is_stuck && !*has_halo && clock64() - start < 100'000'000'000;) {} // stuck in the kernel
}

int main(int argc, char **argv) {
    int rank, *has_halo;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (cudaMalloc(&has_halo, sizeof(int)) || cudaMemset(has_halo, 0, sizeof(int))) return 2;
    for (int turns_left = 30; turns_left > 0; turns_left--) {
        const bool is_stuck = turns_left == 1 && rank == 2, is_in_kernel = std::string(argv[1]) == "kernel";
        if (is_stuck) printf("last turn\n"), fflush(stdout);
        await_halo<<<1, 1>>>(has_halo, is_stuck && is_in_kernel);
        cudaDeviceSynchronize();
        if (is_stuck && !is_in_kernel) pause(); // stuck on the host
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
