/* A program to set breakpoints in. It does floating-point work between calls of `milestone`, each with one getppid.
 * It prints "ready" at its start, and at its end a result that any disturbance would change.
 * If STOP_FILE is set, it ends early once that file exists, and prints how many rounds it has done.
 * Usage: debuggee ROUNDS TURNS [THREADS] */
#include "laps.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static long rounds, turns;
static const char *stop_file;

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
    long round = 0;
    for (; round < rounds && !(stop_file && access(stop_file, F_OK) == 0); round++) x = milestone(round, work(x));
    if (stop_file) printf("rounds %ld\n", round);
    *(double *)result = x;
    return NULL;
}

int main(int argc, char **argv) {
    enum { MAX_THREADS = 8 };
    pthread_t threads[MAX_THREADS];
    double results[MAX_THREADS];
    int count = argc > 3 ? atoi(argv[3]) : 1;
    if (argc < 3 || count < 1 || count > MAX_THREADS) return 2;
    rounds = atol(argv[1]), turns = atol(argv[2]), stop_file = getenv("STOP_FILE");
    puts("ready"), fflush(stdout);
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, &results[i])) return 1;
    double seconds = 0;
    LAP(seconds, run(&results[0]); for (int i = 1; i < count; i++) pthread_join(threads[i], NULL));
    report_laps("debuggee", seconds);
    for (int i = 0; i < count; i++) printf("result %a\n", results[i]);
}
