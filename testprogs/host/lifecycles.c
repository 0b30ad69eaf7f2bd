/* Threads and processes that begin and end in unusual ways.
 * Usage: lifecycles exec-from-thread PROGRAM [ARG...] | vfork | main-exits | unreaped | daemon | threads N | children N | crowd N */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *work(void *unused) {
    FOR_CPU_SECONDS(0.3) SPIN(100000);
    return unused;
}

static void *replace(void *command) {
    work(NULL);
    execv(*(char **)command, command);
    abort();
}

static void *nothing(void *unused) { return unused; }

static void *sleep_on(void *unused) {
    pause();
    return unused;
}

static pthread_t start(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, 64 << 10);
    if (pthread_create(&thread, &small, routine, argument)) abort();
    return thread;
}

static void vfork_and_wait(void) {
    const pthread_t worker = start(work, NULL);
    if (vfork() == 0) usleep(500000), _exit(0);
    wait(NULL), pthread_join(worker, NULL);
}

/* The daemon stays until the file `release` is there, and then removes it. */
static void leave_daemon(void) {
    if (fork()) return;
    setsid();
    for (int turn = 0; turn < 20000 && unlink("release"); turn++) usleep(10000);
    _exit(0);
}

static void child(void) {
    int status;
    if (fork() == 0) _exit(7);
    if (wait(&status) < 0 || WEXITSTATUS(status) != 7) abort();
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(mode, "exec-from-thread")) pthread_join(start(replace, argv + 2), NULL);
    else if (!strcmp(mode, "vfork")) return vfork_and_wait(), 0;
    else if (!strcmp(mode, "main-exits")) start(work, NULL), pthread_exit(NULL);
    else if (!strcmp(mode, "unreaped")) { if (fork() == 0) _exit(0); }
    else if (!strcmp(mode, "daemon")) leave_daemon();
    else if (!strcmp(mode, "threads")) while (count--) pthread_join(start(nothing, NULL), NULL);
    else if (!strcmp(mode, "children")) while (count--) child();
    else if (!strcmp(mode, "crowd")) { while (count--) start(sleep_on, NULL); sleep(2); }
    else return 2;
    work(NULL);
}
