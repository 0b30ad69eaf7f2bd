/* Starts a thread for each of this many tiny tasks. */
#include "then.h"
#include <pthread.h>

static void *task(void *unused) { return unused; }

static void work(long tasks) {
    for (pthread_t thread; tasks > 0; tasks--)
        if (pthread_create(&thread, NULL, task, NULL) || pthread_join(thread, NULL)) exit(1);
}
