/* Computes through this many ticks of a fast timer. */
#include "then.h"
#include <signal.h>
#include <sys/time.h>

static volatile long ticks;

static void on_tick(int signal) { (void)signal, ticks++; }

static void work(long wanted) {
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (ticks < wanted) {}
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}
