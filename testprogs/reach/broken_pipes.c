/* Breaks the pipes of threads that are in the middle of a write, and calls `checkpoint` before they have noticed.
 * Each writer must get one SIGPIPE. It prints how many came. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define WRITERS 4

static char bytes[1 << 20];
static int pipes[WRITERS][2];
static atomic_int signals, has_passed;

static void count(int signal) { signals += signal == SIGPIPE; }

__attribute__((noipa)) void checkpoint(void) { __asm__ volatile(""); }

/* The writers share one CPU with this thread and give way to it, so they wake late. */
static void *keep_busy(void *unused) {
    while (!has_passed) {}
    return unused;
}

static void *writer(void *end) {
    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){0});
    return (void *)write(*(int *)end, bytes, sizeof bytes);
}

int main(void) {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    signal(SIGPIPE, count);
    pthread_t threads[WRITERS + 1];
    for (int index = 0; index < WRITERS; index++) {
        int *const ends = pipes[index];
        if (pipe(ends) || pthread_create(&threads[index], NULL, writer, &ends[1])) return 2;
        for (int size = 0; size < fcntl(ends[0], F_GETPIPE_SZ); usleep(200)) ioctl(ends[0], FIONREAD, &size);
    }
    pthread_create(&threads[WRITERS], NULL, keep_busy, NULL);
    for (int index = 0; index < WRITERS; index++) close(pipes[index][0]);
    checkpoint();
    has_passed = 1;
    for (int index = 0; index <= WRITERS; index++) pthread_join(threads[index], NULL);
    printf("%d writers, %d signals\n", WRITERS, signals);
}
