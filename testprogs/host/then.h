/* The programs in causes/ take an amount of work, and may then execute another program: PROGRAM AMOUNT [NEXT [ARG...]] */
#pragma once
#define _GNU_SOURCE
#include "stopwatch.h"
#include <stdlib.h>
#include <unistd.h>

static void work(long amount);

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    work(atol(argv[1]));
    return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
