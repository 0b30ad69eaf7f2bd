/* Threads that sleep at the end of a deep recursion, for a debugger to list. Usage: deep_threads THREADS */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t all_deep;

static void *descend(void *depth) {
    if (depth) return descend((char *)depth - 1);
    pthread_barrier_wait(&all_deep);
    for (;;) pause();
}

void look(void) {} // look

int main(int argc, char **argv) {
    int threads = argc > 1 ? atoi(argv[1]) : 1;
    pthread_t thread;
    pthread_barrier_init(&all_deep, NULL, threads + 1);
    while (threads-- > 0)
        if (pthread_create(&thread, NULL, descend, (void *)60)) return 1;
    pthread_barrier_wait(&all_deep);
    for (int stop = 0; stop < 3; stop++) look();
    return 0;
}
