/* What each processor's `processor.h` declares in the same way. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* A system call with up to four arguments of any type. It leaves the other two registers alone, which saves code. */
#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(number, a, b, c, d, ...) short_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d))

struct read_value {
    uint64_t value, is_read;
};

/* Reads 1, 2, 4 or 8 bytes. If that faults, a signal handler can send the thread to `failed_read`, which follows the function. */
__attribute__((visibility("hidden"))) struct read_value read_or_fail(uint64_t address, int size), failed_read(void);

/* The kernel's `struct sigaction`, which differs from the C library's. */
struct signal_action {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

#define SIGNAL_ACTION_HAS_RESTORER 0x04000000

void return_from_signal(void) __attribute__((visibility("hidden")));
