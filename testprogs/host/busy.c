/* Reads the clock in a tight loop and adds up the gaps, which are the time that was taken from it.
 * Usage: busy SECONDS [SLEEPING_THREADS [LIBRARIES]]
 * With LIBRARIES it spends its time in ./lib0.so, ./lib1.so and so on in turn, each built from this file. */
#include "stopwatch.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* A turn of the loop takes some 30 ns. */
static const double SHORTEST_GAP = 1e-6;

enum { MAX_SLEEPERS = 10000 };

double gaps_in(double seconds) {
    double gaps = 0;
    for (double last = now(), until = last + seconds, time; last < until; last = time)
        if ((time = now()) - last > SHORTEST_GAP) gaps += time - last;
    return gaps;
}

static void *sleep_on(void *unused) {
    for (;;) pause();
    return unused;
}

/* The profiler's process id is in PROFILER. */
static int profiler(void) { return getenv("PROFILER") ? atoi(getenv("PROFILER")) : getppid(); }

static double profilers_cpu(void) {
    clockid_t clock;
    return clock_getcpuclockid(profiler(), &clock) ? 0 : clock_seconds(clock);
}

static long profilers_peak_kib(void) {
    char path[64], line[256];
    long peak = 0;
    snprintf(path, sizeof path, "/proc/%d/status", profiler());
    FILE *status = fopen(path, "r");
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    const double seconds = atof(argv[1]);
    const int sleepers = argc > 2 ? atoi(argv[2]) : 0, libraries = argc > 3 ? atoi(argv[3]) : 0;
    if (sleepers > MAX_SLEEPERS) return 2;
    pthread_t thread;
    for (int i = 0; i < sleepers; i++)
        if (pthread_create(&thread, NULL, sleep_on, NULL)) return 1;
    /* The threads' start is not what is measured. */
    if (argc > 2) gaps_in(0.3);

    const double cpu = profilers_cpu();
    double gaps = libraries ? 0 : gaps_in(seconds);
    for (int i = 0; i < libraries; i++) {
        char name[32];
        snprintf(name, sizeof name, "./lib%d.so", i);
        void *library = dlopen(name, RTLD_NOW);
        if (!library) return 1;
        gaps += ((double (*)(double))dlsym(library, "gaps_in"))(seconds / libraries);
    }
    printf("taken %f\nprofilers_cores %f\nprofilers_peak %ld\n", gaps / seconds, (profilers_cpu() - cpu) / seconds, profilers_peak_kib());
    printf("own_cpu %f\nended %f\n", clock_seconds(CLOCK_PROCESS_CPUTIME_ID), now());
}
