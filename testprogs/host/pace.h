/* Repeats a step until the file `stop` exists, and prints the time every few milliseconds. `scripts/measure sampling-cost` reads it. */
#pragma once
#include "laps.h"
#include <unistd.h>

#define AT_ITS_OWN_PACE(steps_per_mark, ...) \
    while (access("stop", F_OK) != 0) { \
        for (int step = 0; step < (steps_per_mark); step++) { __VA_ARGS__; } \
        printf("at %.6f\n", lap_clock()), fflush(stdout); \
    }
