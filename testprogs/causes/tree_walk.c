/* Two threads that each walk a tree of this depth. The cases set breakpoints in `visit` and `leave`, and watch `visited`. */
#include "then.h"
#include <pthread.h>

volatile long visited;

void leave(long depth) { __asm__ volatile("" : : "r"(depth)); }

void visit(long depth) {
    visited++;
    if (depth > 0) visit(depth - 1), visit(depth - 1), leave(depth);
}

static void *walk(void *depth) { return visit((long)depth), NULL; }

static void work(long depth) {
    pthread_t other;
    if (pthread_create(&other, NULL, walk, (void *)depth)) exit(1);
    visit(depth);
    pthread_join(other, NULL);
}
