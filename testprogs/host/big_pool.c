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
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack), pthread_attr_setstacksize(&small_stack, 64 << 10);
    for (int i = 0; i < THREADS; i++)
        if (sem_init(&go[i], 0, 0) || pthread_create(&thread, &small_stack, serve, &go[i])) return 1;
    usleep(500000);
    for (int i = 1; i <= 5; i++) sem_post(&go[i * 197]), sem_wait(&done);
    printf("awake %f\n", awake);
}
