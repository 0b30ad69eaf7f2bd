/* A loop of one kind of event that a tracer would stop for. Usage: events threads|signals|forks|programs|lines TURNS */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *do_nothing(void *unused) { return unused; }

static void take_signal(int number) {}

int main(int argc, char **argv) {
    if (argc < 3) return 0;
    const char *kind = argv[1];
    signal(SIGUSR1, take_signal);
    for (long turn = atol(argv[2]); turn > 0; turn--) {
        pthread_t thread;
        if (!strcmp(kind, "lines")) printf("step %ld\n", turn);
        else if (!strcmp(kind, "signals")) raise(SIGUSR1);
        else if (!strcmp(kind, "threads")) pthread_create(&thread, NULL, do_nothing, NULL), pthread_join(thread, NULL);
        else if (fork()) wait(NULL);
        else _exit(!strcmp(kind, "programs") && execl(argv[0], argv[0], NULL));
    }
}
