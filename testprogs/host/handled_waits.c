/* Handlers keep ending its `epoll_pwait` and its `write`, on the thread's own stack and on a signal stack in turn. Any other
 * result than that of the handler is printed. It goes on until the file `go-on` is removed. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

static char block[1 << 17];

/* It returns with the number of standard output where Arm has a call's first argument. */
static long on_signal(int signal) { return STDOUT_FILENO; }

int main(void) {
    struct epoll_event event;
    sigset_t timer, none;
    const int descriptor = epoll_create1(0);
    int ends[2];
    if (pipe(ends)) return 2;
    const int room = fcntl(ends[1], F_SETPIPE_SZ, 4096);
    fcntl(ends[0], F_SETOWN, getpid()), fcntl(ends[0], F_SETFL, O_ASYNC);
    sigemptyset(&none), sigemptyset(&timer), sigaddset(&timer, SIGALRM), sigprocmask(SIG_BLOCK, &timer, NULL);
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    for (long turn = 0; !access("go-on", F_OK); turn++) {
        const struct sigaction action = {.sa_handler = (void *)on_signal, .sa_flags = turn % 2 ? SA_ONSTACK : 0};
        sigaction(SIGALRM, &action, NULL), sigaction(SIGIO, &action, NULL);
        for (int writes = 0; writes < 8; writes++) {
            const long written = write(ends[1], block, room + 10);
            if (written != read(ends[0], block, sizeof block)) return printf("the write gave %ld\n", written), 1;
        }
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + turn % 100}, NULL);
        const int result = epoll_pwait(descriptor, &event, 1, 60000, &none);
        if (result != -1 || errno != EINTR) return printf("the wait gave %d and error %d\n", result, errno), 1;
    }
    puts("all whole");
}
