/* A library whose hot function is not exported, and follows one that is. Build it with -fno-toplevel-reorder. */
#include "stopwatch.h"

int neighbour(int x) { return x + 1; }

static inline __attribute__((always_inline)) void spin(void) { SPIN(5000000); }

static void hidden_and_hot(void) { spin(); }

void enter(void) { FOR_CPU_SECONDS(0.1) hidden_and_hot(); }
