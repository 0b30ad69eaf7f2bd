/* A library that is preloaded into dbgprof and kills it at a chosen ptrace call. AIM is "KIND COUNT CALLS". It selects the
 * COUNTth event of a kind, and the kill comes after CALLS more ptrace calls of the same thread. The kinds are:
 *   s  dbgprof seizes a thread.
 *   b  A borrow makes the debugger call ptrace.
 *   d  A drain makes the debugger call ptrace.
 *   o  A borrow sends its signal, which is delayed until the thread has stopped for another reason. With CALLS at -1,
 *      the kill comes before the signal is sent. */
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

__attribute__((constructor)) static void read_aim(void) {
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
    for (int attempt = 0; attempt < 200; attempt++, usleep(1000)) {
        FILE *file = fopen(path, "r");
        if (!file) return 0;
        int is_stopped = fgets(stat, sizeof stat, file) && strstr(stat, ") t ");
        fclose(file);
        if (is_stopped) return 1;
    }
    return 0;
}

long syscall(long number, ...) {
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++) arguments[i] = va_arg(list, long);
    va_end(list);
    if (kind == 'o' && number == SYS_tgkill && (int)arguments[2] == SIGWINCH && --count <= 0 && stops_soon((int)arguments[1])) {
        if (calls < 0) kill(getpid(), SIGKILL);
        left = calls;
    }
    return real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}

long ptrace(long request, long thread, void *address, void *data) {
    if (is_target(request, data) && --count == 0) left = calls;
    if (left >= 0 && left-- == 0) kill(getpid(), SIGKILL);
    return real(request, thread, address, data);
}
