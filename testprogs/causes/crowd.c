/* Runs this many busy threads on one CPU. */
#include "then.h"
#include <pthread.h>
#include <sched.h>

static void *compute(void *unused) {
    FOR_CPU_SECONDS(0.25) SPIN(100000);
    return unused;
}

static void work(long count) {
    enum { MAX_THREADS = 16 };
    pthread_t threads[MAX_THREADS];
    if (count > MAX_THREADS) exit(2);
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, compute, NULL)) exit(1);
    for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}
