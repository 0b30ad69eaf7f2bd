/* A system call that a stop has interrupted, as dbgprof describes it to the code that finishes it. `unfinished_call.rs`
 * writes this structure. */
#pragma once

#include "processor.h"
#include <poll.h>
#include <sys/uio.h>
#include <time.h>

struct unfinished_call {
    /* Only finisher_entry.S reads these. */
    long state_to_go_back_to[9];
    long (*routine)(struct unfinished_call *);
    /* How many bytes or messages have been transferred. */
    long done;
    /* The number and the arguments of the next call. */
    long next[7];
    /* The call waits for this. */
    struct pollfd ready;
    /* SO_SNDTIMEO or SO_RCVTIMEO if the descriptor is a socket, and otherwise zero. */
    long timeout_option;
    union {
        struct {
            long left;
            /* These point to arguments in `next`, or to `unused`. */
            long *buffer, *length;
            long item_size;
            /* The buffers that follow the current one. */
            const struct iovec *parts;
            /* Whether each call is made only once `ready` holds. */
            int waits_first;
            /* The events of `ready` that end the transfer. */
            int ending_events;
            long unused;
        } transfer;
        struct {
            /* The time on CLOCK_MONOTONIC at which the wait began, and its timeout, in nanoseconds. */
            long began, timeout;
            /* This points to the timeout's argument in `next`. */
            long *argument;
            long form;
            struct timespec own_copy;
        } wait;
    };
};

struct call_outcome {
    long result;
    /* One of dbgprof's stops has cut this call short too. */
    bool was_cut;
};

struct call_outcome make_call(const long number_and_arguments[7]) __attribute__((visibility("hidden")));

#define EXPORTED __attribute__((visibility("protected"), used))
