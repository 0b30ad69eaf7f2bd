/* Lets a program say where its own time went, also on a busy machine. */
#pragma once
#include <stdio.h>
#include <time.h>

static inline double clock_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static inline double now(void) { return clock_seconds(CLOCK_MONOTONIC); }

/* Returns how long the calling thread has waited for a CPU. */
static inline double queued(void) {
    double nanoseconds = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fscanf(file, "%*f %lf", &nanoseconds) != 1) nanoseconds = 0;
    if (file) fclose(file);
    return nanoseconds / 1e9;
}

/* The tests for Arm run in an emulator, where dbgprof takes far longer for its first stacks. */
#ifdef __aarch64__
#define SLOWDOWN 15
#else
#define SLOWDOWN 1
#endif

/* Spins in the caller's own frame. A turn takes roughly a nanosecond. */
#define SPIN(turns) for (volatile long turn = 0; turn < (turns); turn++) {}

/* Repeats a statement until the thread has had this much more CPU time. */
#define FOR_CPU_SECONDS(seconds) \
    for (double until = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (seconds); clock_seconds(CLOCK_THREAD_CPUTIME_ID) < until;)
