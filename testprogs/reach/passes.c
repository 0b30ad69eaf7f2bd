/* Calls a small function in a loop, and prints the nanoseconds of one call. Usage: passes TURNS */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct cell {
    long depth;
    double energy;
    struct cell *next;
};

double total;

__attribute__((noipa)) void visit(long step, double energy, float ratio, struct cell *cell) { total += step + energy + ratio + cell->energy; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
    struct cell *last = calloc(1, sizeof *last), first = {1, 2, last};
    const long turns = atol(argv[1]);
    const double start = now();
    for (long step = 0; step < turns; step++) visit(step, step * 0.5, 1, &first);
    printf("nanoseconds %.2f\n", (now() - start) / turns);
}
