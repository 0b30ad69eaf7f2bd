/* An MPI job whose ranks wait for each other at every turn. */
#include <mpi.h>
#include <stdio.h>

static int exchange(int rank, int turn) {
    int sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int argc, char **argv) {
    int rank, total = 0;
    MPI_Init(&argc, &argv), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int turn = 1; turn <= 30; turn++) total += exchange(rank, turn);
    if (rank == 0) printf("total %d\n", total);
    return MPI_Finalize();
}
