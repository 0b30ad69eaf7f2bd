/* A program's own stopwatch for one cause. `scripts/measure causes` compares it with what dbgprof reports. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double lap_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Adds the time that the statement takes to the variable `sum`. */
#define LAP(sum, ...) \
    do { \
        double lap_start = lap_clock(); \
        __VA_ARGS__; \
        (sum) += lap_clock() - lap_start; \
    } while (0)

/* Appends a line to the file that STOPWATCH_FILE names, so that the program's output stays the same in every run. */
static inline void report_laps(const char *label, double seconds) {
    const char *path = getenv("STOPWATCH_FILE");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) fprintf(file, "%s %.6f\n", label, seconds), fclose(file);
}
