/* Spends its time, running and asleep, on a stack that is hard to walk.
 * Usage: stacks big-frame | recursion DEPTH | handler | alternate-stack | vdso | plt | binding | alloca */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void dwell(void) {
    FOR_CPU_SECONDS(0.1 * SLOWDOWN) SPIN(100000);
    usleep(50000 * SLOWDOWN);
}

static void big_frame(void) {
    volatile char frame[100000];
    frame[0] = 1;
    dwell();
    frame[sizeof frame - 1] = frame[0];
}

static void recurse(int depth) { depth > 0 ? recurse(depth - 1) : dwell(); }

static void handler(int signal) { (void)signal, dwell(); }

static void interrupted(int flags) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(SIGALRM);
}

static void in_vdso(void) { FOR_CPU_SECONDS(0.15 * SLOWDOWN) for (int i = 0; i < 10000; i++) now(); }

/* With LD_BIND_NOT set, each of these calls is resolved again. */
static void in_binding(void) { FOR_CPU_SECONDS(0.15 * SLOWDOWN) for (volatile int i = 1; i < 1000; i = abs(i) + 1) {} }

/* A PLT entry is one jump, which a sample rarely hits. So it is made to jump to itself for a while. Needs -z lazy. */
static void *volatile *slot, *bound;

static void restore_slot(int signal) { (void)signal, *slot = bound; }

static int in_plt(int x) {
    char *entry;
#ifdef __aarch64__
    /* The entry begins with `adrp` and `ldr`, and a branch shows where it is. */
    const int *branch;
    __asm__("adr %0, 1f; b 2f; 1: b abs; 2:" : "=r"(branch));
    const int *code = branch + (*branch << 6 >> 6);
    const long pages = (long)(code[0] << 8 >> 13) << 2 | (code[0] >> 29 & 3);
    entry = (char *)code, slot = (void **)(((long)code & -4096) + pages * 4096) + (code[1] >> 10 & 4095);
#else
    int distance;
    __asm__("lea abs@PLT(%%rip), %0" : "=r"(entry));
    char *jump = memmem(entry, 16, "\xff\x25", 2);
    memcpy(&distance, jump + 2, sizeof distance);
    slot = (void **)(jump + 6 + distance);
#endif
    bound = *slot, *slot = entry;
    signal(SIGVTALRM, restore_slot);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {SLOWDOWN / 10, SLOWDOWN % 10 * 100000}}, NULL);
    int (*volatile call)(int) = (int (*)(int))entry;
    return call(x);
}

/* Leaves the return addresses of finished calls in the memory that `alloca` takes next. */
static void leave_stale_addresses(int depth) { if (depth > 0) leave_stale_addresses(depth - 1); }

static void with_alloca(size_t size) {
    volatile char *block = alloca(size);
    block[0] = 1;
    dwell();
}

static void (*volatile through_pointer)(size_t) = with_alloca;

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "big-frame")) big_frame();
    else if (!strcmp(mode, "recursion") && argc > 2) recurse(atoi(argv[2]));
    else if (!strcmp(mode, "handler")) interrupted(0);
    else if (!strcmp(mode, "alternate-stack")) interrupted(SA_ONSTACK);
    else if (!strcmp(mode, "vdso")) in_vdso();
    else if (!strcmp(mode, "plt")) return in_plt(argc) != argc;
    else if (!strcmp(mode, "binding")) in_binding();
    else if (!strcmp(mode, "alloca")) leave_stale_addresses(200), with_alloca(2000 + argc), leave_stale_addresses(200), through_pointer(2000 + argc);
    else return 2;
}
