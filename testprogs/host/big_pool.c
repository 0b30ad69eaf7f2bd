/* Wakes a few of a thousand sleeping threads in turn, and prints how long they were awake. */
#include "stopwatch.h"
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { THREADS = 1000 };
static sem_t go[THREADS], done;
static double awake;

static void task(void) { FOR_CPU_SECONDS(0.1) SPIN(100000); }

static void *serve(void *signal) {
    sem_wait(signal);
    const double start = now();
    task();
    awake += now() - start;
    sem_post(&done);
    pause();
    return NULL;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        if (sem_init(&go[i], 0, 0) || pthread_create(&thread, NULL, serve, &go[i])) return 1;
    sleep(1);
    for (int i = 1; i <= 10; i++) sem_post(&go[i * 97]), sem_wait(&done);
    printf("awake %f\n", awake);
}
