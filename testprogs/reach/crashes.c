/* Crashes in one of several ways, or prints what it can find out about its own surroundings. Usage: crashes WAY */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t together;
static long *volatile nowhere;

__attribute__((noipa)) static long descend(long depth) {
    volatile long local = depth;
    return local < 0 ? 0 : descend(depth + 1) + local;
}

__attribute__((noipa)) static void *fault(void *unused) { return (void *)*nowhere; }

static void *overflow(void *unused) { return (void *)descend(0); }

static void *fault_together(void *unused) { return pthread_barrier_wait(&together), fault(NULL); }

static void report(int signal) { dprintf(1, "handler for %d\n", signal); }

static void report_and_raise(int number) { report(number), signal(number, SIG_DFL), raise(number); }

static void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    pthread_barrier_init(&together, NULL, count);
    for (int index = 0; index < count; index++) pthread_create(&threads[index], NULL, work, NULL);
    for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
}

static void *look_around(void *unused) {
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("signal %d: %d %x\n", number, action.sa_handler == report ? 2 : (int)(long)action.sa_handler, action.sa_flags);
    }
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("signal stack: %p %zu %d\n", stack.ss_sp, stack.ss_size, stack.ss_flags);
    char line[256];
    FILE *status = fopen("/proc/thread-self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strstr(line, "TracerPid") || strstr(line, "SigBlk") || strstr(line, "SigIgn")) fputs(line, stdout);
    fclose(status);
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; (entry = readdir(descriptors));) printf("descriptor %s\n", entry->d_name);
    closedir(descriptors);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "_=", 2)) puts(*variable);
    printf("terminal %d, bad write %zd\n", isatty(1), write(1, (void *)nowhere + 8, 10));
    return fflush(stdout), unused;
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "";
    if (!strcmp(way, "thread-overflow")) in_threads(1, overflow);
    if (!strcmp(way, "stack-restored")) {
        stack_t before;
        sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, &before), sigaltstack(&before, NULL), overflow(NULL);
    }
    if (!strcmp(way, "together")) in_threads(4, fault_together);
    if (!strcmp(way, "one-shot")) sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report, .sa_flags = SA_RESETHAND}, NULL), fault(NULL);
    if (!strcmp(way, "raised-again")) signal(SIGSEGV, report_and_raise), fault(NULL);
    if (!strcmp(way, "handled-abort")) signal(SIGABRT, report), abort();
    if (!strcmp(way, "in-fork")) {
        int status;
        if (!fork()) fault(NULL);
        return wait(&status), printf("child's signal %d\n", WTERMSIG(status)) < 0;
    }
    if (!strcmp(way, "blocked")) {
        sigset_t all;
        sigfillset(&all), sigprocmask(SIG_BLOCK, &all, NULL), fault(NULL);
    }
    look_around(NULL), in_threads(1, look_around);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = report, .sa_flags = SA_RESETHAND}, NULL);
    signal(SIGFPE, SIG_DFL), signal(SIGILL, SIG_IGN), signal(SIGTRAP, report);
    look_around(NULL), raise(SIGBUS), look_around(NULL);
}
