/* Something to set breakpoints in: floating-point work between calls of `milestone`, each with one getppid.
 * It prints "ready" at its start, and at its end a result that any disturbance would change.
 * Usage: debuggee ROUNDS TURNS [THREADS] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static long rounds, turns;

double twice(double x) { return 2 * x; }

double milestone(long round, double x) {
    getppid();
    return x + round;
}

static double work(double x) {
    for (long turn = 0; turn < turns; turn++) x = x * 0.999999 + 1.0 / (turn + 1);
    return x;
}

static void *run(void *result) {
    double x = 1;
    for (long round = 0; round < rounds; round++) x = milestone(round, work(x));
    *(double *)result = x;
    return NULL;
}

int main(int argc, char **argv) {
    enum { MOST = 8 };
    pthread_t threads[MOST];
    double results[MOST];
    int count = argc > 3 ? atoi(argv[3]) : 1;
    if (argc < 3 || count < 1 || count > MOST) return 2;
    rounds = atol(argv[1]), turns = atol(argv[2]);
    puts("ready"), fflush(stdout);
    for (int i = 1; i < count; i++) pthread_create(&threads[i], NULL, run, &results[i]);
    run(&results[0]);
    for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < count; i++) printf("result %a\n", results[i]);
}
