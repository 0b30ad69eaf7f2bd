/* Ranks that work and meet at a barrier, in turn. Usage: ranks ROUNDS SLOW_RANK */
#include "stopwatch.h"
#include <mpi.h>
#include <stdlib.h>

void update_cell(int cell) { (void)cell; SPIN(20000); }

static void rebalance(void) { FOR_CPU_SECONDS(0.04) SPIN(20000); }

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = atoi(argv[1]); round > 0; round--) {
        for (int cell = 0; cell < 200; cell++) update_cell(cell);
        if (rank == atoi(argv[2])) rebalance();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
