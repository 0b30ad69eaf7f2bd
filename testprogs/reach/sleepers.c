/* Calls `checkpoint` while its other threads sleep in the middle of transfers and timed waits, and says how those ended.
 * The debugger must hold the program until the timeouts have passed. Usage: sleepers */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define SIZE (1 << 20)
#define TIMEOUT 4

static char block[SIZE];
static int to_full_pipe[2], half_filled[2], silent[2];

static long in_write(void) { return write(to_full_pipe[1], block, SIZE); }
static long in_recv(void) { return recv(half_filled[0], block, 200, MSG_WAITALL); }
static long in_epoll_wait(void) { return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, TIMEOUT * 1000); }
static long in_select(void) { return select(0, NULL, NULL, NULL, &(struct timeval){TIMEOUT, 0}); }
static long in_sigtimedwait(void) { return sigtimedwait(&(sigset_t){0}, NULL, &(struct timespec){TIMEOUT, 0}); }
static long in_socket_read(void) { return read(silent[0], block, 1); }

static struct sleeper {
    const char *name;
    long (*call)(void);
    int has_timeout;
    _Atomic pid_t id;
    pthread_t thread;
    long result;
    double began, ended;
} sleepers[] = {
    {"write", in_write}, {"recv", in_recv}, {"epoll_wait", in_epoll_wait, 1}, {"select", in_select, 1},
    {"sigtimedwait", in_sigtimedwait, 1}, {"read", in_socket_read, 1},
};
#define EACH_SLEEPER for (struct sleeper *it = sleepers; it < sleepers + sizeof sleepers / sizeof *sleepers; it++)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *sleep_in_call(void *argument) {
    struct sleeper *sleeper = argument;
    sleeper->began = now(), sleeper->id = gettid();
    const long result = sleeper->call();
    sleeper->result = result < 0 ? -errno : result, sleeper->ended = now();
    return NULL;
}

static int is_asleep(pid_t thread) {
    char path[64], state = 0;
    sprintf(path, "/proc/self/task/%d/stat", thread);
    FILE *stat = fopen(path, "r");
    if (!stat) return thread != 0;
    const int is_read = fscanf(stat, "%*d %*s %c", &state) == 1;
    return fclose(stat), is_read && state == 'S';
}

__attribute__((noipa)) void checkpoint(void) { __asm__ volatile(""); }

int main(void) {
    if (pipe(to_full_pipe) || socketpair(AF_UNIX, SOCK_STREAM, 0, half_filled) || socketpair(AF_UNIX, SOCK_STREAM, 0, silent)) return 2;
    setsockopt(silent[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){TIMEOUT, 0}, sizeof(struct timeval));
    if (write(half_filled[1], block, 100) != 100) return 2;
    EACH_SLEEPER pthread_create(&it->thread, NULL, sleep_in_call, it);
    EACH_SLEEPER while (!is_asleep(it->id)) usleep(1000);
    sleep(TIMEOUT / 2);
    checkpoint();
    const double released = now();
    if (write(half_filled[1], block, 100) != 100) return 2;
    fcntl(to_full_pipe[0], F_SETFL, O_NONBLOCK);
    while (!sleepers[0].ended) __asm__ volatile("" : : "r"(read(to_full_pipe[0], block, SIZE)) : "memory");
    EACH_SLEEPER {
        pthread_join(it->thread, NULL);
        /* A wait that had begun anew, or had not counted its time before the stop, would take half its timeout or more. */
        const int is_late = it->ended - released > TIMEOUT * 0.45, is_early = it->ended - it->began < TIMEOUT - 0.02;
        printf("%s %ld%s\n", it->name, it->result, !it->has_timeout ? "" : is_late ? " late" : is_early ? " early" : "");
    }
}
