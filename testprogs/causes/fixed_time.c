/* Counts for this many milliseconds of wall time, however far it gets. */
#include "then.h"
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t is_over;

void count(long step) { __asm__ volatile("" : : "r"(step)); }

static void end(int signal) { (void)signal, is_over = 1; }

static void work(long milliseconds) {
    struct itimerval once = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000}};
    signal(SIGALRM, end);
    setitimer(ITIMER_REAL, &once, NULL);
    for (long step = 0; !is_over; step++) count(step);
}
