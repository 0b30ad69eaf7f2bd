/* Two threads that each walk a tree of this depth. The cases set breakpoints in `visit` and `leave`, and watch `visited`. */
#include "then.h"
#include <pthread.h>

volatile long visited;
static _Thread_local double in_stores, in_leaving;

void leave(long depth) { __asm__ volatile("" : : "r"(depth)); }

void visit(long depth) {
    LAP(in_stores, visited++);
    if (depth == 0) return;
    visit(depth - 1), visit(depth - 1);
    LAP(in_leaving, leave(depth));
}

static void *walk(void *depth) { return visit((long)depth), NULL; }

static void work(long depth) {
    pthread_t other;
    if (pthread_create(&other, NULL, walk, (void *)depth)) exit(1);
    visit(depth);
    pthread_join(other, NULL);
    report_laps("stores", in_stores);
    report_laps("leaving", in_leaving);
}
