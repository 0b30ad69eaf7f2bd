/* Goes on with a wait that has a timeout, so that it ends when it would have ended without the stop. Only `reach` needs
 * this, since it stops threads that have been asleep for long, and for a long time. */
#include "unfinished_call.h"
#include <errno.h>
#include <sys/socket.h>

#define SECOND 1000000000L

/* `TimeoutForm` has the same values. */
enum timeout_form { MILLISECONDS, TIMESPEC, UPDATED_TIMESPEC, UPDATED_TIMEVAL };

static long time_left(long began, long timeout) {
    struct timespec now;
    SYSTEM_CALL(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    const long elapsed = now.tv_sec * SECOND + now.tv_nsec - began;
    return elapsed < 0 ? timeout : elapsed < timeout ? timeout - elapsed : 0;
}

static long rounded_up(long nanoseconds, long unit) { return (nanoseconds + unit - 1) / unit; }

EXPORTED long finish_wait(struct unfinished_call *call) {
    __typeof__(call->wait) *wait = &call->wait;
    const long left = time_left(wait->began, wait->timeout);
    if (wait->form == MILLISECONDS) {
        *wait->argument = rounded_up(left, SECOND / 1000);
    } else {
        /* The program's own structure is written to only where the kernel does that too. */
        if (wait->form == TIMESPEC) *wait->argument = (long)&wait->own_copy;
        long *time = (long *)*wait->argument;
        time[0] = left / SECOND;
        time[1] = wait->form == UPDATED_TIMEVAL ? rounded_up(left % SECOND, 1000) : left % SECOND;
    }
    return make_call(call->next).result;
}

/* The timeout is the socket's own, and no argument of the call. */
EXPORTED long finish_socket_wait(struct unfinished_call *call) {
    long option[2] = {0, 0};
    socklen_t size = sizeof option;
    system_call(SYS_getsockopt, call->ready.fd, SOL_SOCKET, call->timeout_option, (long)option, (long)&size, 0);
    const long left = time_left(call->wait.began, option[0] * SECOND + option[1] * 1000);
    struct timespec timeout = {left / SECOND, left % SECOND};
    const long ready = option[0] | option[1] ? SYSTEM_CALL(SYS_ppoll, &call->ready, 1, &timeout, NULL) : 1;
    return ready > 0 ? make_call(call->next).result : ready == 0 ? -EAGAIN : ready;
}
