/* Computes, sleeps and churns the heap in turn beside ten idle threads, and prints the seconds of each cost.
 * Usage: phases COMPUTE SLEEP CHURN */
#include "stopwatch.h"
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t never;

static void *park(void *unused) { sem_wait(&never); return unused; }
static void *listen(void *unused) { poll(NULL, 0, -1); return unused; }

static void compute(double seconds) { FOR_CPU_SECONDS(seconds) SPIN(5000000); }

static void rest(double seconds) { usleep(seconds * 1e6); }

static void churn(double seconds) {
    FOR_CPU_SECONDS(seconds)
        for (int i = 0; i < 5000; i++) {
            void *volatile block = calloc(1, 100000);
            free(block);
        }
}

static void time_phase(const char *cost, void (*phase)(double), const char *seconds) {
    double start = now() - queued();
    phase(atof(seconds));
    printf("%s %f\n", cost, now() - queued() - start);
}

int main(int argc, char **argv) {
    pthread_t thread;
    if (argc != 4) return 2;
    sem_init(&never, 0, 0);
    for (int i = 0; i < 10; i++) pthread_create(&thread, NULL, i % 2 ? park : listen, NULL);
    time_phase("own", compute, argv[1]);
    time_phase("blocked", rest, argv[2]);
    time_phase("allocator", churn, argv[3]);
    printf("queued %f\n", queued());
}
