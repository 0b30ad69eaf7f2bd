/* Does one of the things that code in the process can get in the way of, and prints the outcome. Usage: confined WAY */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long turns, interruptions;

__attribute__((noipa)) void step(void) { turns++; }

static void *take_steps(void *unused) {
    for (int turn = 0; turn < 1000000; turn++) step();
    return unused;
}

static void *wait_for_good(void *unused) {
    struct epoll_event event;
    for (int waiter = epoll_create(1);;) interruptions += epoll_wait(waiter, &event, 1, -1) < 0 && errno == EINTR;
    return unused;
}

static void do_nothing(int signal) {}

static void use_much_stack(int signal) {
    volatile char bytes[400 << 10];
    for (long index = sizeof bytes - 1; index >= 0; index -= 512) bytes[index] = 1;
}

static void tell_stack(int signal) {
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("on the signal stack: %d\n", stack.ss_flags == SS_ONSTACK);
}

static void use_signal_stacks(void) {
    struct sigaction action = {.sa_handler = use_much_stack, .sa_flags = SA_ONSTACK}, before;
    sigaction(SIGUSR1, &action, NULL), raise(SIGUSR1);
    action.sa_handler = tell_stack;
    sigaction(SIGUSR1, &action, &before), raise(SIGUSR1);
    printf("flag: %d\n", !!(before.sa_flags & SA_ONSTACK));
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL), raise(SIGUSR1);
}

static void load_library(void) { dlclose(dlopen("libm.so.6", RTLD_NOW)); }

/* Each child ends once it has read a byte, which is about when its parent waits for dbgprof. */
static void load_while_children_end(void) {
    enum { CHILDREN = 20 };
    int ends[2];
    char byte = pipe(ends);
    for (int child = 0; child < CHILDREN; child++)
        if (!fork()) _exit(read(ends[0], &byte, 1));
    pthread_create(&(pthread_t){0}, NULL, wait_for_good, NULL);
    for (int child = 0; child < CHILDREN && write(ends[1], &byte, 1); child++) {
        do dlclose(dlopen("libresolv.so.2", RTLD_NOW));
        while (!waitpid(-1, NULL, WNOHANG));
    }
    printf("interruptions: %ld\n", interruptions);
}

static void start_threads_in_little_space(void) {
    const long least = sysconf(_SC_THREAD_STACK_MIN), size = least > 32 << 10 ? least : 32 << 10;
    setrlimit(RLIMIT_AS, &(struct rlimit){2048 * size, 2048 * size});
    pthread_attr_t attributes;
    pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, size);
    int count = 0;
    while (count < 300 && !pthread_create(&(pthread_t){0}, &attributes, (void *(*)(void *))(void *)pause, NULL)) count++;
    printf("threads: %d\n", count);
}

static void die_for(long call) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter})) abort();
}

int main(int argc, char **argv) {
    const char *way = argv[1];
    if (!strcmp(way, "signal-stacks")) use_signal_stacks();
    if (!strcmp(way, "children")) load_while_children_end();
    if (!strcmp(way, "little-space")) start_threads_in_little_space();
    if (!strcmp(way, "no-kill")) die_for(SYS_kill), load_library(), puts("loaded");
    if (!strcmp(way, "no-memfd")) die_for(SYS_memfd_create), execvp(argv[2], argv + 2);
    if (!strcmp(way, "no-ppoll")) die_for(SYS_ppoll), execvp(argv[2], argv + 2);
    if (!strcmp(way, "no-mount")) die_for(SYS_mount), load_library(), take_steps(NULL);
    if (!strcmp(way, "timer")) {
        signal(SIGALRM, do_nothing), setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
        take_steps(NULL);
    }
    if (!strcmp(way, "untraceable")) {
        pthread_t threads[4];
        prctl(PR_SET_DUMPABLE, 0);
        for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, take_steps, NULL);
        for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
        puts("joined");
    }
}
