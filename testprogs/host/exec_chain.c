/* Replaces itself COUNT times, each time from a second thread. Each new program first waits until it has no tracer, and
 * fails if a tracer stays for a minute.
 * Usage: exec_chain COUNT */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int has_tracer(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    int tracer = -1;
    while (tracer < 0 && fgets(line, sizeof line, status)) sscanf(line, "TracerPid: %d", &tracer);
    fclose(status);
    return tracer != 0;
}

static void *replace(void *count) {
    char rest[16];
    snprintf(rest, sizeof rest, "%d", atoi(count) - 1);
    /* The sampler needs some time to find a new thread. */
    FOR_CPU_SECONDS(0.005) SPIN(1000);
    execl("/proc/self/exe", "exec_chain", rest, NULL);
    abort();
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    for (const double deadline = now() + 60; has_tracer(); usleep(200))
        if (now() > deadline) return fputs("the tracer has not detached\n", stderr), 1;
    pthread_t thread;
    if (atoi(argv[1]) <= 0) return 0;
    if (!pthread_create(&thread, NULL, replace, argv[1])) pthread_join(thread, NULL);
    return 1;
}
