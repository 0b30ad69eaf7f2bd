/* What the code that dbgprof puts into a program needs to know about 64-bit Arm. That code uses no C library, and no vector
 * registers, so it can run between any two instructions of the program. */
#pragma once

#include "../../any_processor.h"

#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 65536
#define HOOKS_DRIVER 0

/* Returns the kernel's result, which is minus the error number after a failure. */
static inline __attribute__((always_inline)) long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f, x8 __asm__("x8") = number;
    __asm__ volatile("svc #0" : "+r"(x0), "+r"(x8) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
}

#define short_system_call(...) system_call(__VA_ARGS__, 0, 0)

/* The registers of a thread that has entered the agent from a trampoline, as the two have stored them. */
struct saved_registers {
    long general[31], flags;
    /* It starts as x0. The trampoline puts it there if the agent has done the program's work. */
    long result;
    /* This address tells which trampoline the thread has come from. */
    long return_address;
    /* The trampoline's event. The agent's answer takes its place. */
    long event;
};

/* A function and a system call have their first arguments in the same registers. */
static inline long argument(const struct saved_registers *saved, int index) { return saved->general[index]; }

static inline uint64_t stack_pointer_at_place(const struct saved_registers *saved) {
    enum { SAVED_SIZE = 320 };
    return (uint64_t)saved + SAVED_SIZE;
}

/* A general register by its number in DWARF. */
static inline uint64_t register_at_place(const struct saved_registers *saved, int number) {
    enum { STACK_POINTER = 31 };
    return number == STACK_POINTER ? stack_pointer_at_place(saved) : (uint64_t)saved->general[number];
}

/* The program counter in the context that a signal handler gets. */
static inline uintptr_t *interrupted_place(void *context) {
    enum { WORDS_BEFORE = 55 };
    return (uintptr_t *)context + WORDS_BEFORE;
}

#define EVENT_OF_RETURN_FROM_LAUNCH 10

static inline long call_number(const struct saved_registers *saved) { return (int)saved->general[8]; }

static inline void set_call_number(struct saved_registers *saved, long number) { saved->general[8] = number; }

static inline long result_of_call(const struct saved_registers *saved) { return saved->result; }

static inline void set_result(struct saved_registers *saved, long result) { saved->result = result; }

/* Arm has no `fork` besides `clone`. */
static inline bool always_forks(long number) { return false; }
