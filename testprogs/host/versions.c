// Two versions of one program: a function stays, one doubles, one is new and one is gone. Each times itself.
// Build with -DAFTER for the second.
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

#define STEP(name)                                   \
    void name(double seconds) {                      \
        const double start = now();                  \
        while (now() < start + seconds) {}           \
        printf(#name " %f\n", now() - start);        \
    }

#ifdef AFTER
STEP(added)
#endif
STEP(unchanged)
STEP(doubled)
STEP(removed)

int main(void) {
    unchanged(0.3);
#ifdef AFTER
    doubled(0.8);
    added(0.25);
#else
    doubled(0.4);
    removed(0.25);
#endif
}
