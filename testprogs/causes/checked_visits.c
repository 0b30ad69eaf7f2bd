/* Calls `visit` this many times. A breakpoint's condition can call `is_odd_one`. */
#include "then.h"

int is_odd_one(long index) { return index < 0; }

void visit(long index) { __asm__ volatile("" : : "r"(index)); }

static void work(long visits) {
    for (long index = 0; index < visits; index++) visit(index);
}
