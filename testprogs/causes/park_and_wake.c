/* Raises two signals in turn this many times, as a garbage collector does to park and to wake its threads. */
#include "then.h"
#include <signal.h>

static void ignore(int signal) { (void)signal; }

static void work(long turns) {
    signal(SIGPWR, ignore), signal(SIGXCPU, ignore);
    while (turns-- > 0) raise(SIGPWR), raise(SIGXCPU);
}
