/* Allocates and frees zeroed blocks for this many milliseconds, and calls a function to set a breakpoint in. */
#include "then.h"

void checkpoint(int part) { __asm__ volatile("" : : "r"(part)); }

static void work(long milliseconds) {
    double in_heap = 0, in_checkpoints = 0;
    FOR_CPU_SECONDS(milliseconds / 1e3) {
        LAP(in_heap, for (int i = 0; i < 1500; i++) free(calloc(1, 100000)));
        LAP(in_checkpoints, for (int part = 0; part < 12; part++) checkpoint(part));
    }
    report_laps("heap", in_heap);
    report_laps("checkpoints", in_checkpoints);
}
