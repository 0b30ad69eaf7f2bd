/* Programs that hang, and some that only seem to. Usage: stalls deadlock | sleep | prints TURNS | calls TURNS | until-go
 * The slow ones take 50 ms for a turn. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_have_one;

static void take(pthread_mutex_t *first, pthread_mutex_t *second) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_have_one);
    pthread_mutex_lock(second); // second lock
}

static void *worker(void *unused) {
    take(&right, &left);
    return unused;
}

void turn(void) { usleep(50000); }

static void on_quit(int signal) { _exit(9); }

int main(int argc, char **argv) {
    const long turns = argc > 2 ? atol(argv[2]) : 0;
    if (getenv("HANDLES_QUIT")) signal(SIGQUIT, on_quit);
    printf("begins\n");
    if (!strcmp(argv[1], "deadlock")) {
        pthread_t thread;
        fflush(stdout);
        pthread_barrier_init(&both_have_one, NULL, 2);
        pthread_create(&thread, NULL, worker, NULL);
        take(&left, &right);
    }
    if (!strcmp(argv[1], "sleep")) {
        fflush(stdout);
        pause(); // sleeps
        printf("woke up\n");
    }
    for (long done = 0; done < turns; done++) {
        turn();
        if (!strcmp(argv[1], "prints")) printf("turn %ld\n", done);
    }
    if (!strcmp(argv[1], "until-go")) {
        fflush(stdout);
        while (access("go", F_OK)) turn();
        *(volatile int *)NULL = 0; // late crash
    }
    printf("ends\n");
}
