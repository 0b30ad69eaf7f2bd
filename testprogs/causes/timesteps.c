/* Prints a line after each of this many steps, each over CELLS cells, with a function to set a breakpoint in. */
#include "then.h"

void update_cell(int cell) { (void)cell; SPIN(500); }

static void work(long steps) {
    int cells = atoi(getenv("CELLS") ?: "200");
    for (long step = 0; step < steps; step++) {
        for (int cell = 0; cell < cells; cell++) update_cell(cell);
        printf("step %ld\n", step);
    }
}
