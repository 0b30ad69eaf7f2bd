/* What the code that dbgprof puts into a program needs to know about x86-64. That code uses no C library, and no vector
 * registers, so it can run between any two instructions of the program. */
#pragma once

#include "../../any_processor.h"

#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 4096
#define HOOKS_DRIVER 1

/* Returns the kernel's result, which is minus the error number after a failure. */
static inline __attribute__((always_inline)) long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}

static inline __attribute__((always_inline)) long short_system_call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
}

/* The registers of a thread that has entered the agent from a trampoline, as agent_entry.S pushes them. */
struct saved_registers {
    long r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    /* This address tells which trampoline the thread has come from. */
    long return_address;
    /* The trampoline's event. The agent's answer takes its place. */
    long event;
};

/* At a function's entry, the first three arguments are in the same registers as those of a system call. */
static inline long argument(const struct saved_registers *saved, int index) {
    switch (index) {
    case 0: return saved->rdi;
    case 1: return saved->rsi;
    case 2: return saved->rdx;
    case 3: return saved->r10;
    case 4: return saved->r8;
    default: return saved->r9;
    }
}

/* An argument of the function at whose entry the thread stands. Those on the stack follow the caller's return address. */
static inline long function_argument(const struct saved_registers *saved, int index) {
    enum { IN_REGISTERS = 6 };
    return index >= IN_REGISTERS ? ((const long *)(saved + 1))[1 + index - IN_REGISTERS] : index == 3 ? saved->rcx : argument(saved, index);
}

/* For a thread that has come from the middle of a function. */
static inline uint64_t stack_pointer_at_place(const struct saved_registers *saved) {
    enum { SKIPPED_AT_PLACE = 136 };
    return (uint64_t)(saved + 1) + SKIPPED_AT_PLACE;
}

/* A general register of such a thread, by its number in DWARF. */
static inline uint64_t register_at_place(const struct saved_registers *saved, int number) {
    enum { STACK_POINTER = 7 };
    static const unsigned char positions[] = {10, 12, 11, 5, 13, 14, 4, 0, 9, 8, 7, 6, 3, 2, 1, 0};
    return number == STACK_POINTER ? stack_pointer_at_place(saved) : ((const uint64_t *)saved)[positions[number]];
}

/* The program counter in the context that a signal handler gets. */
static inline uintptr_t *interrupted_place(void *context) {
    enum { WORDS_BEFORE = 21 };
    return (uintptr_t *)context + WORDS_BEFORE;
}

static inline uint64_t *return_address_of_function(const struct saved_registers *saved) { return (uint64_t *)(saved + 1); }

/* A function can be made to return to this, which enters the agent with the event below. The agent must then write the real return
 * address. agent_entry.S has the same number. */
void return_from_launch(void) __attribute__((visibility("hidden")));
#define EVENT_OF_RETURN_FROM_LAUNCH 10

/* Calls that function with its first six arguments, and without passing its hook. The trampoline has the displaced instructions
 * this many bytes after its call of the agent. */
#define TO_DISPLACED_CODE 13
static inline long call_hooked_function(const struct saved_registers *saved) {
    long (*function)(long, long, long, long, long, long) = (void *)(saved->return_address + TO_DISPLACED_CODE);
    return function(saved->rdi, saved->rsi, saved->rdx, saved->rcx, saved->r8, saved->r9);
}

static inline long call_number(const struct saved_registers *saved) { return saved->rax; }

static inline void set_call_number(struct saved_registers *saved, long number) { saved->rax = number; }

static inline long result_of_call(const struct saved_registers *saved) { return saved->rax; }

static inline void set_result(struct saved_registers *saved, long result) { saved->rax = result; }

/* Whether the system call starts a process that has its own memory, whatever its arguments are. */
static inline bool always_forks(long number) { return number == SYS_fork; }
