/* Transfers the rest of what a system call was asked to transfer. It runs in the program, in a few hundred unused bytes
 * at the end of a mapping of code, so it must stay small and can have no data.
 *
 * It waits in `ppoll` and not in the transfer. A signal handler then ends the wait, as it would have ended the original
 * call. A call that had transferred nothing yet would be restarted instead. */
#include "unfinished_call.h"
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

static __attribute__((noinline)) long socket_option(const struct unfinished_call *call, long option, long value[2]) {
    socklen_t size = 2 * sizeof(long);
    value[0] = value[1] = 0;
    system_call(SYS_getsockopt, call->ready.fd, SOL_SOCKET, option, (long)value, (long)&size, 0);
    return value[0];
}

/* Returns whether the socket has a timeout. */
static __attribute__((noinline)) bool read_timeout(const struct unfinished_call *call, long timeout[2]) {
    socket_option(call, call->timeout_option, timeout);
    timeout[1] *= 1000;
    return timeout[0] | timeout[1];
}

/* The original call would have kept its file, even if another thread closed or replaced the descriptor. A copy of the
 * descriptor cannot do that here, since a fork or a handler's `longjmp` would leave it open. */
static __attribute__((noinline)) long file_identity(const struct unfinished_call *call) {
    struct stat status;
    return SYSTEM_CALL(SYS_fstat, call->ready.fd, &status) ? 0 : status.st_ino ^ status.st_dev << 32;
}

EXPORTED long finish_transfer(struct unfinished_call *call) {
    __typeof__(call->transfer) *transfer = &call->transfer;
    const bool is_socket = call->timeout_option;
    const long file = file_identity(call);
    bool has_timeout = false, renews_timeout = false;
    long timeout[2];
    if (is_socket) {
        /* A datagram is short by itself, and a stream has no messages to count. */
        if ((socket_option(call, SO_TYPE, timeout) == SOCK_STREAM) != (transfer->item_size == 1)) return call->done;
        /* `recvmmsg` keeps the error of its interruption for the socket's next call. */
        if (call->next[0] == SYS_recvmmsg) socket_option(call, SO_ERROR, timeout);
        /* The timeout is for the whole call, except that each message and each piece sent to a Unix socket has its own. */
        renews_timeout = transfer->item_size != 1 || (call->ready.events == POLLOUT && socket_option(call, SO_DOMAIN, timeout) == AF_UNIX);
        has_timeout = read_timeout(call, timeout);
    }
    for (bool waits = transfer->waits_first; transfer->left;) {
        while (!*transfer->length) {
            const struct iovec *part = transfer->parts++;
            *transfer->buffer = (long)part->iov_base;
            *transfer->length = part->iov_len;
        }
        if (*transfer->length > transfer->left) *transfer->length = transfer->left;

        long no_time[2] = {0, 0};
        const long ready = SYSTEM_CALL(SYS_ppoll, &call->ready, 1, !waits ? no_time : has_timeout ? timeout : NULL, NULL);
        if (ready < waits || (call->ready.revents & transfer->ending_events) || file_identity(call) != file) break;

        const struct call_outcome outcome = make_call(call->next);
        if (is_socket && (waits = outcome.result == -EAGAIN)) continue;
        if (outcome.result <= 0) break;
        call->done += outcome.result;
        transfer->left -= outcome.result;
        *transfer->buffer += outcome.result * transfer->item_size;
        *transfer->length -= outcome.result;
        /* A socket is never waited for in the call, so its calls are often short. Any other is short for good. */
        if (*transfer->length && !is_socket && !outcome.was_cut) break;
        if (renews_timeout) read_timeout(call, timeout);
    }
    return call->done;
}

/* Makes the call once, as it stands. */
EXPORTED long make_call_once(struct unfinished_call *call) { return make_call(call->next).result; }
