/* Threads and processes that begin and end in unusual ways.
 * Usage: lifecycles exec-from-thread PROGRAM [ARG...] | vfork | main-exits | unreaped | daemon | threads N | children N | idle-threads N */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* This is just enough to pass dbgprof's limit of 10,000 threads. */
enum { MAX_IDLE_THREADS = 10100 };

static void *work(void *unused) {
    FOR_CPU_SECONDS(0.15) SPIN(100000);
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
    if (vfork() == 0) usleep(250000), _exit(0);
    wait(NULL), pthread_join(worker, NULL);
}

/* The daemon waits for the file `release` to appear, removes it and exits. It gives up after 200 seconds. */
static void leave_daemon(void) {
    const pid_t daemon = fork();
    if (daemon < 0) abort();
    if (daemon > 0) return;
    setsid();
    for (int turn = 0; turn < 20000 && unlink("release"); turn++) usleep(10000);
    _exit(0);
}

static void child(void) {
    int status;
    if (fork() == 0) _exit(7);
    if (wait(&status) < 0 || WEXITSTATUS(status) != 7) abort();
}

/* Many threads take dbgprof longer to find, so they are held for longer. */
static void hold_idle_threads(int count) {
    for (int started = 0; started < count; started++) start(sleep_on, NULL);
    usleep(200 * count);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(mode, "exec-from-thread")) pthread_join(start(replace, argv + 2), NULL);
    else if (!strcmp(mode, "vfork")) return vfork_and_wait(), 0;
    else if (!strcmp(mode, "main-exits")) start(work, NULL), pthread_exit(NULL);
    else if (!strcmp(mode, "unreaped")) { if (fork() == 0) _exit(0); }
    else if (!strcmp(mode, "daemon")) leave_daemon();
    else if (!strcmp(mode, "threads")) while (count-- > 0) pthread_join(start(nothing, NULL), NULL);
    else if (!strcmp(mode, "children")) while (count-- > 0) child();
    else if (!strcmp(mode, "idle-threads") && count <= MAX_IDLE_THREADS) hold_idle_threads(count);
    else return 2;
    work(NULL);
}
