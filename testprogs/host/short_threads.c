/* Computes in one short-lived thread after another, and prints the CPU time of them all. */
#include "stopwatch.h"
#include <pthread.h>

static void *task(void *unused) {
    FOR_CPU_SECONDS(0.01) SPIN(20000);
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 50; i++)
        if (pthread_create(&thread, NULL, task, NULL) || pthread_join(thread, NULL)) return 1;
    printf("own %f\n", clock_seconds(CLOCK_PROCESS_CPUTIME_ID));
}
