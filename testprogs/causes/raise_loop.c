/* Sends itself this many signals. */
#include "then.h"
#include <signal.h>

void on_signal(int signal) { (void)signal; }

static void work(long signals) {
    signal(SIGALRM, on_signal);
    while (signals-- > 0) raise(SIGALRM);
}
