/* Gives each thread a signal stack of which the program knows nothing. A handler cannot run on a stack that has overflowed. */
#define _GNU_SOURCE
#include "agent.h"
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* If another thread has a signal stack of the program's, its handlers run on the agent's stacks too, which is why these are
 * large. Only the pages that are used take memory. */
#define SIGNAL_STACK_SIZE (256 << 10)
#define GUARD_SIZE LARGEST_PAGE
#define SIGNAL_STACK_LIMIT 4096
/* The stacks take at most one part in this many of a limited address space. */
#define ADDRESS_SPACE_DIVISOR 256

static struct signal_stack {
    _Atomic long thread;
    char *_Atomic start;
} signal_stacks[SIGNAL_STACK_LIMIT];
static _Atomic unsigned signal_stack_count, next_signal_stack;
static bool is_memory_locked;

static unsigned known_stacks(void) { return signal_stack_count < SIGNAL_STACK_LIMIT ? signal_stack_count : SIGNAL_STACK_LIMIT; }

static struct signal_stack *signal_stack_at(const void *start) {
    for (unsigned index = 0; start && index < known_stacks(); index++)
        if (signal_stacks[index].start == start) return &signal_stacks[index];
    return NULL;
}

static void use_signal_stack(char *start) {
    const stack_t stack = {.ss_sp = start, .ss_size = SIGNAL_STACK_SIZE};
    if (start) SYSTEM_CALL(SYS_sigaltstack, &stack, NULL);
}

static char *signal_stack_of(long thread) {
    for (unsigned index = 0; index < known_stacks(); index++)
        if (signal_stacks[index].thread == thread) return signal_stacks[index].start;
    return NULL;
}

/* The program is told that it has no signal stack, except while a handler runs on it. `longjmp` asks about that. */
bool change_signal_stack(struct saved_registers *saved) {
    stack_t *before = (void *)argument(saved, 1), current;
    const long result = make_saved_call(saved);
    set_result(saved, result);
    if (result) return true;
    if (before && !(before->ss_flags & SS_ONSTACK) && signal_stack_at(before->ss_sp)) *before = (stack_t){.ss_flags = SS_DISABLE};
    if (!argument(saved, 0) || process.is_sandboxed || SYSTEM_CALL(SYS_sigaltstack, NULL, &current)) return true;
    if (!(current.ss_flags & SS_DISABLE)) let_handlers_use_signal_stacks();
    else if (is_catching_crashes()) use_signal_stack(signal_stack_of(SYSTEM_CALL(SYS_gettid)));
    return true;
}

/* Locked memory is scarce, and each stack would count as such. */
void give_no_more_signal_stacks(void) { is_memory_locked = true; }

static bool has_room_for_another_stack(void) {
    struct rlimit address_space;
    if (is_memory_locked || known_stacks() == SIGNAL_STACK_LIMIT) return false;
    if (SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_AS, NULL, &address_space)) return true;
    return known_stacks() <= address_space.rlim_cur / ADDRESS_SPACE_DIVISOR / SIGNAL_STACK_SIZE;
}

/* Nothing tells the agent that a thread ends. So a new thread takes the stack of one that is gone, if it soon finds one. */
static char *claim_signal_stack(long thread) {
    enum { TRIES = 4 };
    const unsigned count = known_stacks();
    for (unsigned tried = 0; tried < TRIES && tried < count; tried++) {
        struct signal_stack *stack = &signal_stacks[next_signal_stack++ % count];
        long owner = stack->thread;
        const bool is_unused = stack->start && (owner == thread || SYSTEM_CALL(SYS_tgkill, process.id, owner, 0) == -ESRCH);
        if (is_unused && atomic_compare_exchange_strong(&stack->thread, &owner, thread)) return stack->start;
    }
    const unsigned index = has_room_for_another_stack() ? signal_stack_count++ : SIGNAL_STACK_LIMIT;
    if (index >= SIGNAL_STACK_LIMIT) return NULL;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    const long mapped = system_call(SYS_mmap, 0, GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapped < 0) return NULL;
    SYSTEM_CALL(SYS_mprotect, mapped, GUARD_SIZE, PROT_NONE);
    signal_stacks[index].thread = thread;
    return signal_stacks[index].start = (char *)mapped + GUARD_SIZE;
}

void give_thread_a_signal_stack(void) {
    if (is_catching_crashes()) use_signal_stack(claim_signal_stack(SYSTEM_CALL(SYS_gettid)));
}

/* The thread that has forked keeps its signal stack, but has a new id. */
void keep_signal_stack_after_fork(void) {
    stack_t current;
    struct signal_stack *own = SYSTEM_CALL(SYS_sigaltstack, NULL, &current) ? NULL : signal_stack_at(current.ss_sp);
    if (own) own->thread = process.id;
}
