/* Makes system calls that any stop disturbs, with some work between them, and counts those that were disturbed.
 * With `timeouts` it goes on until the file `stop` exists.
 * Usage: waits timeouts | writes */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static void work(void) {
    const long turns = rand() % 400000;
    SPIN(turns);
}

static int timeouts(void) {
    const struct timespec moment = {0, 20000};
    int poller = epoll_create1(0), semaphore = semget(IPC_PRIVATE, 1, 0600), pair[2], disturbed = 0;
    sigset_t awaited;
    sigemptyset(&awaited), sigaddset(&awaited, SIGUSR1), sigprocmask(SIG_BLOCK, &awaited, NULL);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    int ends[2];
    if (pipe(ends)) exit(1);
    for (int round = 0; round < 300 || access("stop", F_OK); round++) {
        char byte;
        work(), disturbed += epoll_wait(poller, &(struct epoll_event){0}, 1, 1) != 0;
        work(), disturbed += sigtimedwait(&awaited, NULL, &moment) != -1 || errno != EAGAIN;
        work(), disturbed += semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &moment) != -1 || errno != EAGAIN;
        if (round % 8 == 0) work(), disturbed += read(pair[0], &byte, 1) != -1 || errno != EAGAIN;
        if (round % 8 == 2) work(), disturbed += splice(pair[0], NULL, ends[1], NULL, 1, 0) != -1 || errno != EAGAIN;
        if (round % 8 == 4) work(), disturbed += preadv2(pair[0], &(struct iovec){&byte, 1}, 1, -1, 0) != -1 || errno != EAGAIN;
    }
    semctl(semaphore, 0, IPC_RMID);
    return disturbed;
}

static int writes(void) {
    static char block[1 << 20];
    int ends[2], disturbed = 0;
    if (pipe(ends)) exit(1);
    const pid_t reader = fork();
    if (reader < 0) exit(1);
    if (reader == 0) {
        close(ends[1]);
        while (read(ends[0], block, sizeof block) > 0) {}
        _exit(0);
    }
    for (int round = 0; round < 150; round++) work(), disturbed += write(ends[1], block, sizeof block) != sizeof block;
    return disturbed;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    printf("disturbed %d\n", strcmp(argv[1], "writes") ? timeouts() : writes());
}
