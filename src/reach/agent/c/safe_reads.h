/* Reads the program's memory through pointers that may be bad.
 *
 * Asking the kernel takes longer than all the rest of a test, so its answer for each page is kept until the program unmaps or
 * protects anything. A read can still fault if another thread does that just then. The handler of crashes.c then makes it fail.
 * A thread that blocks the signal would die instead, and so asks the kernel each time. */
#pragma once

#include "agent.h"
#include <signal.h>

#define KNOWN_PAGES (1 << 16)
#define KNOWN_STACKS (1 << 10)
#define BITS_OF_PAGE_NUMBER 36

/* Each has a page's number, and above that the generation in which it was readable. */
static uint64_t readable_pages[KNOWN_PAGES];

/* The same for pages of the stacks of threads that do not block faults. */
static uint64_t surviving_stacks[KNOWN_STACKS];

static __attribute__((noinline)) bool blocks_faults(void) {
    uint64_t mask = UINT64_MAX;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask & (BIT(SIGSEGV) | BIT(SIGBUS));
}

static inline __attribute__((always_inline)) bool survives_fault(void) {
    const uint64_t page = (uintptr_t)__builtin_frame_address(0) / SMALLEST_PAGE, mark = page | generation_of_pages << BITS_OF_PAGE_NUMBER;
    if (surviving_stacks[page % KNOWN_STACKS] == mark) return true;
    if (blocks_faults()) return false;
    surviving_stacks[page % KNOWN_STACKS] = mark;
    return true;
}

static inline __attribute__((always_inline)) struct read_value read_safely(uint64_t address, int size) {
    const uint64_t page = address / SMALLEST_PAGE, mark = page | generation_of_pages << BITS_OF_PAGE_NUMBER;
    const bool may_be_known = is_catching_crashes() && survives_fault() && page == (address + size - 1) / SMALLEST_PAGE && !(page >> BITS_OF_PAGE_NUMBER);
    if (!page) return (struct read_value){0, false};
    if (!may_be_known || readable_pages[page % KNOWN_PAGES] != mark) {
        if (!is_readable((void *)address, size)) return (struct read_value){0, false};
        if (may_be_known) readable_pages[page % KNOWN_PAGES] = mark;
    }
    return read_or_fail(address, size);
}
