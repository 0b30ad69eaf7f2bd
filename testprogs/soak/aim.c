/* Preloaded into dbgprof, kills it at a chosen ptrace call. AIM is "KIND COUNT CALLS": the COUNTth call that a borrow
 * (b) or a drain (d) has the debugger make, or the COUNTth seize (s), and then so many more ptrace calls of that thread.
 * With (o), a borrow's signal is held back until another stop has overtaken it, and -1 calls means before it is sent. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <linux/ptrace.h>

static char kind;
static _Atomic int count;
static int calls;
static __thread int left = -1;
static long (*real)(long, long, void *, void *);
static long (*real_syscall)(long, ...);

__attribute__((constructor)) static void take_aim(void) {
    if (getenv("AIM")) {
        int first;
        sscanf(getenv("AIM"), "%c %d %d", &kind, &first, &calls);
        count = first;
    }
    real = dlsym(RTLD_NEXT, "ptrace");
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    unsetenv("LD_PRELOAD");
}

static int is_target(unsigned request, const struct user_regs_struct *registers) {
    if (kind == 's') return request == PTRACE_SEIZE;
    if (request != PTRACE_SETREGS || kind == 'o') return 0;
    return kind == 'b' || registers->rdi == PTRACE_SETSIGMASK || registers->rdi == PTRACE_SETREGS;
}

static int stops_soon(long thread) {
    char path[64], stat[512];
    snprintf(path, sizeof path, "/proc/%ld/stat", thread);
    for (int look = 0; look < 200; look++, usleep(1000)) {
        FILE *file = fopen(path, "r");
        if (!file) return 0;
        int is_stopped = fgets(stat, sizeof stat, file) && strstr(stat, ") t ");
        fclose(file);
        if (is_stopped) return 1;
    }
    return 0;
}

long syscall(long number, ...) {
    long with[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) with[i] = va_arg(list, long);
    va_end(list);
    if (kind == 'o' && number == SYS_tgkill && (int)with[2] == SIGWINCH && --count <= 0 && stops_soon((int)with[1])) {
        if (calls < 0) kill(getpid(), SIGKILL);
        left = calls;
    }
    return real_syscall(number, with[0], with[1], with[2], with[3], with[4], with[5]);
}

long ptrace(long request, long thread, void *address, void *data) {
    if (is_target(request, data) && --count == 0) left = calls;
    if (left >= 0 && left-- == 0) kill(getpid(), SIGKILL);
    return real(request, thread, address, data);
}
