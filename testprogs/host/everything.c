/* Floating-point work with a `milestone` in each round. It forks now and then and queues signals to itself. Any disturbance
 * changes what it prints. With a third argument a timer interrupts it too, and gdb then counts some hits twice by itself.
 * Usage: everything ROUNDS THREADS [timer] */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static long rounds;
static __thread volatile unsigned long signal_hash;

static void on_timer(int signal) { (void)signal; }

static void on_queued(int signal, siginfo_t *info, void *context) { (void)signal, (void)context, signal_hash = signal_hash * 31 + info->si_value.sival_int; }

double milestone(long round, double x) {
    getppid();
    return x + round;
}

double work(double x, long turns) {
    for (long turn = 0; turn < turns; turn++) x = x * 0.999999 + 1.0 / (turn + 1);
    return x;
}

static int status_of_child(int code) {
    int status;
    const pid_t child = fork();
    if (child < 0) abort();
    if (child == 0) _exit(code);
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) abort();
    return status;
}

static void *run(void *result) {
    double x = 1;
    sigset_t mask;
    for (long round = 0; round < rounds; round++) {
        x = milestone(round, work(x, 60000 + round * 7919 % 120000));
        if (round % 8 == 0) pthread_sigqueue(pthread_self(), SIGRTMIN + 2, (union sigval){.sival_int = round});
        if (round % 64 == 0) x += status_of_child(round % 100);
    }
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    *(double *)result = x + signal_hash % 1000003 + sigismember(&mask, SIGUSR1);
    return NULL;
}

int main(int argc, char **argv) {
    enum { MAX_THREADS = 8 };
    pthread_t threads[MAX_THREADS];
    double results[MAX_THREADS];
    const int count = argc > 2 ? atoi(argv[2]) : 0;
    if (count < 1 || count > MAX_THREADS) return 2;
    rounds = atol(argv[1]);
    signal(SIGALRM, on_timer);
    /* gdb also counts a hit twice when one thread receives the SIGCHLD of another thread's child. */
    sigset_t child;
    sigemptyset(&child), sigaddset(&child, SIGCHLD);
    if (count > 1 && argc == 3) sigprocmask(SIG_BLOCK, &child, NULL);
    sigaction(SIGRTMIN + 2, &(struct sigaction){.sa_sigaction = on_queued, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    if (argc > 3) setitimer(ITIMER_REAL, &(struct itimerval){{0, 7000}, {0, 7000}}, NULL);
    puts("ready"), fflush(stdout);
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, &results[i])) return 1;
    run(&results[0]);
    for (int i = 1; i < count; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < count; i++) printf("result %a\n", results[i]);
}
