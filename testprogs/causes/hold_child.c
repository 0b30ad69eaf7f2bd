/* A tracer that dbgprof does not know, which stops its child this many times for 50 ms. The child runs the next program. */
#include "then.h"
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* The kernel refuses a second tracer, so this waits while dbgprof has the child stopped for a stack. */
static void seize(pid_t child) {
    for (int waited_ms = 0; ptrace(PTRACE_SEIZE, child, 0, 0); waited_ms++) {
        if (waited_ms == 10000) perror("hold_child: cannot trace the child"), exit(1);
        usleep(1000);
    }
}

/* The kernel kills the child when this process exits, for whatever reason. */
static void work(long holds) {
    const pid_t parent = getpid(), child = fork();
    if (child < 0) perror("hold_child: fork"), exit(1);
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent) _exit(1);
        return;
    }
    usleep(100000);
    seize(child);
    for (int status; holds > 0; holds--) {
        if (ptrace(PTRACE_INTERRUPT, child, 0, 0) || waitpid(child, &status, 0) != child || !WIFSTOPPED(status)) exit(1);
        usleep(50000);
        ptrace(PTRACE_CONT, child, 0, 0);
        usleep(5000);
    }
    exit(0);
}
