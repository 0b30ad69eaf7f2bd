/* Works for 1 ms in every 10, on an exact beat, and prints how long it worked.
 * Usage: duty_cycle BEATS */
#include "stopwatch.h"
#include <stdlib.h>

int main(int argc, char **argv) {
    struct timespec beat;
    clock_gettime(CLOCK_MONOTONIC, &beat);
    for (int beats = argc > 1 ? atoi(argv[1]) : 100; beats > 0; beats--) {
        FOR_CPU_SECONDS(0.001) SPIN(10000);
        beat.tv_nsec += 10000000;
        beat.tv_sec += beat.tv_nsec / 1000000000;
        beat.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &beat, NULL);
    }
    printf("own %f\n", clock_seconds(CLOCK_THREAD_CPUTIME_ID));
}
