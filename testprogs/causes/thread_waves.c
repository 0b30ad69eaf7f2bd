/* A dispatcher thread that starts this many waves of detached threads. */
#include "then.h"
#include <pthread.h>
#include <semaphore.h>

enum { WAVE = 8 };

static sem_t done;

static void *task(void *unused) { return sem_post(&done), unused; }

static void *dispatch(void *waves) {
    for (long wave = 0; wave < (long)waves; wave++) {
        pthread_t thread;
        for (int i = 0; i < WAVE; i++)
            if (pthread_create(&thread, NULL, task, NULL) || pthread_detach(thread)) exit(1);
        for (int i = 0; i < WAVE; i++) sem_wait(&done);
    }
    return NULL;
}

static void work(long waves) {
    pthread_t dispatcher;
    sem_init(&done, 0, 0);
    if (pthread_create(&dispatcher, NULL, dispatch, (void *)waves)) exit(1);
    pthread_join(dispatcher, NULL);
}
