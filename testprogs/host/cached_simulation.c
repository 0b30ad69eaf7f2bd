/* A simulation with a slow first run, a long start and several causes in its loop: each step starts a thread, raises a
 * signal and calls `checkpoint`, which is the place for a conditional breakpoint.
 * Usage: cached_simulation [STEPS]. It keeps a file named table.cache in the current folder. */
#include "stopwatch.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long reports;

static void build_table(void) {
    FOR_CPU_SECONDS(2) SPIN(100000);
    fclose(fopen("table.cache", "w"));
}

static void load_mesh(void) { FOR_CPU_SECONDS(1.5) SPIN(100000); }

static void on_alarm(int signal) { reports += signal; }

static void *exchange(void *nothing) { return nothing; }

__attribute__((noinline)) void checkpoint(long step) { reports += step; }

static void advance(long step) {
    SPIN(100000);
    pthread_t thread;
    if (pthread_create(&thread, NULL, exchange, NULL) == 0) pthread_join(thread, NULL);
    raise(SIGALRM);
    checkpoint(step);
}

int main(int argc, char **argv) {
    if (access("table.cache", F_OK) != 0) build_table();
    load_mesh();
    signal(SIGALRM, on_alarm);
    double start = now();
    for (long step = 0, steps = argc > 1 ? atol(argv[1]) : 6000; step < steps; step++) advance(step);
    printf("loop %.3f\n", now() - start);
}
