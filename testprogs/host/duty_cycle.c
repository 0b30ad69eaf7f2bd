/* Works for some milliseconds in every 10, on an exact schedule, and prints how long it worked.
 * Usage: duty_cycle PERIODS [MILLISECONDS] */
#include "stopwatch.h"
#include <stdlib.h>

int main(int argc, char **argv) {
    struct timespec next_start;
    clock_gettime(CLOCK_MONOTONIC, &next_start);
    for (int periods = argc > 1 ? atoi(argv[1]) : 100; periods > 0; periods--) {
        FOR_CPU_SECONDS(argc > 2 ? atof(argv[2]) / 1e3 : 0.001) SPIN(10000);
        next_start.tv_nsec += 10000000;
        next_start.tv_sec += next_start.tv_nsec / 1000000000;
        next_start.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next_start, NULL);
    }
    printf("own %f\n", clock_seconds(CLOCK_THREAD_CPUTIME_ID));
}
