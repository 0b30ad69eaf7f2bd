/* Only rank 0 prints. In the last turn one rank spins for ever, and the others wait for it. Usage: stuck_rank TURNS STUCK_RANK */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int has_halo;

static void exchange(int is_stuck) {
    while (is_stuck && !has_halo) {} // stuck
    usleep(50000);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turns_left = atoi(argv[1]); turns_left > 0; turns_left--) {
        if (rank == 0) printf("%d left\n", turns_left), fflush(stdout);
        exchange(turns_left == 1 && rank == atoi(argv[2]));
        MPI_Barrier(MPI_COMM_WORLD); // waits
    }
    MPI_Finalize();
}
