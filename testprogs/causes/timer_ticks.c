/* Computes through this many ticks of a fast timer. */
#include "then.h"
#include <signal.h>
#include <sys/time.h>

static volatile long ticks_left;

/* The handler stops the timer itself, since under a debugger the next signal may come before the loop runs again. */
static void on_tick(int signal) {
    (void)signal;
    if (--ticks_left == 0) setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void work(long wanted) {
    ticks_left = wanted;
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (ticks_left > 0) {}
}
