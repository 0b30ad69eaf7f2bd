/* Preloaded into dbgprof, kills it at a chosen ptrace call. AIM is "KIND COUNT CALLS": the COUNTth call that a borrow
 * (b) or a drain (d) has the debugger make, or the COUNTth seize (s), and then so many more ptrace calls of that thread. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <sys/user.h>
#include <linux/ptrace.h>

static char kind;
static _Atomic int count;
static int calls;
static __thread int left = -1;
static long (*real)(long, long, void *, void *);

__attribute__((constructor)) static void take_aim(void) {
    if (getenv("AIM")) {
        int first;
        sscanf(getenv("AIM"), "%c %d %d", &kind, &first, &calls);
        count = first;
    }
    real = dlsym(RTLD_NEXT, "ptrace");
    unsetenv("LD_PRELOAD");
}

static int is_target(unsigned request, const struct user_regs_struct *registers) {
    if (kind == 's') return request == PTRACE_SEIZE;
    if (request != PTRACE_SETREGS) return 0;
    return kind == 'b' || registers->rdi == PTRACE_SETSIGMASK || registers->rdi == PTRACE_SETREGS;
}

long ptrace(long request, long thread, void *address, void *data) {
    if (is_target(request, data) && --count == 0) left = calls;
    if (left >= 0 && left-- == 0) kill(getpid(), SIGKILL);
    return real(request, thread, address, data);
}
