/* Waits in `epoll_wait` while a timer's handler keeps ending the wait, on the thread's own stack and on a signal stack in turn.
 * Any other result than that of the handler is printed. It goes on until the file `go-on` is removed. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

static volatile long handled;

static void on_timer(int signal) { handled += signal; }

int main(void) {
    struct epoll_event event;
    sigset_t timer, none;
    const int descriptor = epoll_create1(0);
    sigemptyset(&none), sigemptyset(&timer), sigaddset(&timer, SIGALRM), sigprocmask(SIG_BLOCK, &timer, NULL);
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    for (long turn = 0; !access("go-on", F_OK); turn++) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = turn % 2 ? SA_ONSTACK : 0}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + turn % 100}, NULL);
        const int result = epoll_pwait(descriptor, &event, 1, 60000, &none);
        if (result != -1 || errno != EINTR) return printf("the wait gave %d and error %d\n", result, errno), 1;
    }
    puts("all whole");
}
