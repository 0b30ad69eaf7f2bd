/* The programs in causes/ take an amount of work, and may then execute another program: PROGRAM AMOUNT [NEXT [ARG...]]
 * Each reports the time of its work under its own name. */
#pragma once
#define _GNU_SOURCE
#include "laps.h"
#include "stopwatch.h"
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void work(long amount);

int main(int argc, char **argv) {
    double seconds = 0;
    if (argc < 2) return 2;
    LAP(seconds, work(atol(argv[1])));
    report_laps(program_invocation_short_name, seconds);
    return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
