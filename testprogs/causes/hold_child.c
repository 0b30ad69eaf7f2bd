/* A tracer of no known kind, which holds its child this many times for 50 ms. The child becomes the next program. */
#include "then.h"
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

static void work(long holds) {
    pid_t child = fork();
    if (child == 0) return;
    usleep(100000);
    ptrace(PTRACE_SEIZE, child, 0, 0);
    while (holds-- > 0) {
        while (ptrace(PTRACE_INTERRUPT, child, 0, 0) && !kill(child, 0)) ptrace(PTRACE_SEIZE, child, 0, 0);
        waitpid(child, NULL, 0);
        usleep(50000);
        ptrace(PTRACE_CONT, child, 0, 0);
        usleep(5000);
    }
    kill(child, SIGKILL);
    exit(0);
}
