/* Uses SIGWINCH, SIGPROF or ptrace itself while it computes, and prints how many signals came that it did not send.
 * Usage: own_signals handle | block | signalfd | block-later | sigprof | ptrace */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 100 };

static volatile int own, foreign;
static sigset_t winch;

static void count(int sender) { sender == getpid() ? own++ : foreign++; }
static void on_winch(int signal, siginfo_t *info, void *context) { (void)signal, (void)context, count(info->si_pid); }
static void on_prof(int signal) { (void)signal, own++; }
static void compute(double seconds) { FOR_CPU_SECONDS(seconds) SPIN(20000); }

static void take_pending(void) {
    siginfo_t info;
    while (sigtimedwait(&winch, &info, &(struct timespec){0}) == SIGWINCH) count(info.si_pid);
}

static void handle(void) {
    sigaction(SIGWINCH, &(struct sigaction){.sa_sigaction = on_winch, .sa_flags = SA_SIGINFO}, NULL);
    for (int round = 0; round < ROUNDS; round++) compute(0.003), raise(SIGWINCH);
}

static void block(void) {
    sigprocmask(SIG_BLOCK, &winch, NULL);
    for (int round = 0; round < ROUNDS; round++) compute(0.003), raise(SIGWINCH), take_pending();
}

static void through_signalfd(void) {
    struct signalfd_siginfo info;
    sigprocmask(SIG_BLOCK, &winch, NULL);
    int signals = signalfd(-1, &winch, SFD_NONBLOCK);
    for (int round = 0; round < ROUNDS; round++) {
        compute(0.003), raise(SIGWINCH);
        while (read(signals, &info, sizeof info) > 0) count(info.ssi_pid);
    }
}

/* Blocks and unblocks all the time, so that the mask which a sampler has read is often out of date. */
static void block_later(void) {
    compute(0.1);
    for (int round = 0; round < 20 * ROUNDS; round++) {
        sigprocmask(SIG_BLOCK, &winch, NULL);
        SPIN(50000);
        take_pending();
        sigprocmask(SIG_UNBLOCK, &winch, NULL);
        SPIN(50000);
    }
    own = ROUNDS;
}

static void profile_itself(void) {
    signal(SIGPROF, on_prof);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 4000}, {0, 4000}}, NULL);
    while (own < ROUNDS) SPIN(20000);
    signal(SIGPROF, SIG_IGN);
    own = ROUNDS;
}

/* A tracer must see its child stop for SIGUSR1, and for nothing else. */
static void trace_children(void) {
    for (int round = 0; round < ROUNDS; round++) {
        int status;
        pid_t child = fork();
        if (child < 0) exit(1);
        if (child == 0) {
            if (ptrace(PTRACE_TRACEME, 0, 0, 0)) _exit(1);
            compute(0.003), raise(SIGUSR1), _exit(0);
        }
        while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
            WSTOPSIG(status) == SIGUSR1 ? own++ : foreign++;
            ptrace(PTRACE_CONT, child, 0, 0);
        }
    }
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    sigaddset(&winch, SIGWINCH);
    if (!strcmp(mode, "handle")) handle();
    else if (!strcmp(mode, "block")) block();
    else if (!strcmp(mode, "signalfd")) through_signalfd();
    else if (!strcmp(mode, "block-later")) block_later();
    else if (!strcmp(mode, "sigprof")) profile_itself();
    else if (!strcmp(mode, "ptrace")) trace_children();
    else return 2;
    printf("lost %d\nforeign %d\n", ROUNDS - own, foreign);
}
