/* Catches a crash with a signal handler of which the program knows nothing.
 *
 * The handler stands in for the default action, and the program is told that it has the default. It asks dbgprof, puts the
 * default back and raises the signal again. So the process ends as it would have, unless dbgprof has begun to trace it. */
#define _GNU_SOURCE
#include "agent.h"
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#define BIT(signal) (1UL << ((signal) - 1))
/* `CRASH_SIGNALS` in trigger.rs is the same list. */
#define CRASH_SIGNALS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGABRT) | BIT(SIGTRAP) | BIT(SIGSYS))
#define LAST_CRASH_SIGNAL SIGSYS

/* A handler cannot run on a stack that has overflowed, so each thread gets a signal stack. The program's own handlers run
 * there too if they ask for one, which is why it is large. Only the pages that are used take memory. */
#define SIGNAL_STACK_SIZE (256 << 10)
#define GUARD_SIZE 4096
#define SIGNAL_STACK_LIMIT 4096

static struct signal_stack {
    _Atomic long thread;
    char *_Atomic start;
} signal_stacks[SIGNAL_STACK_LIMIT];
static _Atomic unsigned signal_stack_count, next_signal_stack;

/* What the program has asked for, while the kernel has one of the agent's handlers instead. */
static struct signal_action programs_actions[LAST_CRASH_SIGNAL + 1];
static bool is_catching;

static bool is_crash_signal(long signal) { return signal > 0 && signal <= LAST_CRASH_SIGNAL && (CRASH_SIGNALS & BIT(signal)); }

static long set_action(int signal, const struct signal_action *action, struct signal_action *before) {
    return SYSTEM_CALL(SYS_rt_sigaction, signal, action, before, sizeof action->mask);
}

static void on_crash(int signal, siginfo_t *info, ucontext_t *context) {
    if (is_armed() && ask(NULL, CRASHED, signal, info->si_code > 0, 0) == YES) stop_catching_crashes();
    const struct signal_action default_action = {SIG_DFL, 0, NULL, 0};
    set_action(signal, &default_action, NULL);
    /* It arrives when this handler has returned, with the registers and the description of the first time. */
    SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), SYSTEM_CALL(SYS_gettid), signal, info);
    *(uint64_t *)&context->uc_sigmask &= ~BIT(signal);
}

static struct signal_action in_place_of_default(void) {
    return (struct signal_action){on_crash, SA_SIGINFO | SA_ONSTACK | SIGNAL_ACTION_HAS_RESTORER, return_from_signal, UINT64_MAX};
}

/* With SA_RESETHAND the kernel would put the real default back. Open MPI's handler is one of these. */
static void before_only_run(int signal, siginfo_t *info, void *context) {
    void (*handler)(int, siginfo_t *, void *) = programs_actions[signal].handler;
    if (is_catching && SYSTEM_CALL(SYS_getpid) == process.id) {
        const struct signal_action next = in_place_of_default();
        programs_actions[signal].handler = SIG_DFL;
        set_action(signal, &next, NULL);
    }
    if (handler) handler(signal, info, context);
}

static bool is_agents(const struct signal_action *action) { return action->handler == on_crash || action->handler == before_only_run; }

void start_catching_crashes(void) {
    if (is_catching || !process.catches_crashes) return;
    is_catching = true;
    give_thread_a_signal_stack();
    const struct signal_action own = in_place_of_default();
    for (int signal = 1; signal <= LAST_CRASH_SIGNAL; signal++)
        if (is_crash_signal(signal) && !set_action(signal, NULL, &programs_actions[signal]) && programs_actions[signal].handler == SIG_DFL)
            set_action(signal, &own, NULL);
}

/* A debugger would otherwise show each crash twice. */
void stop_catching_crashes(void) {
    if (SYSTEM_CALL(SYS_getpid) == process.id) {
        is_catching = false;
        process.catches_crashes = false;
    }
    for (int signal = 1; signal <= LAST_CRASH_SIGNAL; signal++) {
        struct signal_action current;
        if (is_crash_signal(signal) && !set_action(signal, NULL, &current) && is_agents(&current))
            set_action(signal, &programs_actions[signal], NULL);
    }
}

bool change_signal_action(struct saved_registers *saved) {
    const int signal = argument(saved, 0);
    const struct signal_action *given = (void *)argument(saved, 1);
    struct signal_action *before = (void *)argument(saved, 2);
    if (!is_crash_signal(signal) || argument(saved, 3) != sizeof given->mask || (given && !is_readable(given, sizeof *given))) return false;

    struct signal_action wanted, own;
    bool stands_in = given && is_catching && SYSTEM_CALL(SYS_getpid) == process.id;
    if (stands_in) {
        own = wanted = *given;
        wanted.mask &= ~(BIT(SIGKILL) | BIT(SIGSTOP));
        if (wanted.handler == SIG_DFL) own = in_place_of_default();
        else if (wanted.handler != SIG_IGN && (wanted.flags & SA_RESETHAND)) own.handler = before_only_run;
        else stands_in = false;
    }
    const struct signal_action hidden = programs_actions[signal];
    if (stands_in) programs_actions[signal] = wanted;
    const long result = set_action(signal, stands_in ? &own : given, before);
    if (!result && before && is_agents(before)) *before = hidden;
    set_result(saved, result);
    return true;
}

static struct signal_stack *signal_stack_at(const void *start) {
    for (unsigned index = 0; start && index < signal_stack_count && index < SIGNAL_STACK_LIMIT; index++)
        if (signal_stacks[index].start == start) return &signal_stacks[index];
    return NULL;
}

/* The program is told that it has no signal stack, except while a handler runs on it. `longjmp` asks about that. */
bool change_signal_stack(struct saved_registers *saved) {
    stack_t *before = (void *)argument(saved, 1);
    const long result = make_saved_call(saved);
    if (!result && before && !(before->ss_flags & SS_ONSTACK) && signal_stack_at(before->ss_sp)) *before = (stack_t){.ss_flags = SS_DISABLE};
    set_result(saved, result);
    return true;
}

/* Nothing tells the agent that a thread ends. So a new thread takes the stack of one that is gone, if it soon finds one. */
static char *claim_signal_stack(long thread) {
    enum { TRIES = 4 };
    const unsigned count = signal_stack_count < SIGNAL_STACK_LIMIT ? signal_stack_count : SIGNAL_STACK_LIMIT;
    for (unsigned tried = 0; tried < TRIES && tried < count; tried++) {
        struct signal_stack *stack = &signal_stacks[next_signal_stack++ % count];
        long owner = stack->thread;
        const bool is_unused = stack->start && (owner == thread || SYSTEM_CALL(SYS_tgkill, process.id, owner, 0) == -ESRCH);
        if (is_unused && atomic_compare_exchange_strong(&stack->thread, &owner, thread)) return stack->start;
    }
    const unsigned index = count < SIGNAL_STACK_LIMIT ? signal_stack_count++ : count;
    if (index >= SIGNAL_STACK_LIMIT) return NULL;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    const long mapped = system_call(SYS_mmap, 0, GUARD_SIZE + SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapped < 0) return NULL;
    SYSTEM_CALL(SYS_mprotect, mapped, GUARD_SIZE, PROT_NONE);
    signal_stacks[index].thread = thread;
    return signal_stacks[index].start = (char *)mapped + GUARD_SIZE;
}

void give_thread_a_signal_stack(void) {
    if (!is_catching) return;
    const stack_t stack = {.ss_sp = claim_signal_stack(SYSTEM_CALL(SYS_gettid)), .ss_size = SIGNAL_STACK_SIZE};
    if (stack.ss_sp) SYSTEM_CALL(SYS_sigaltstack, &stack, NULL);
}

/* The thread that has forked keeps its signal stack, but has a new id. */
void keep_signal_stack_after_fork(void) {
    stack_t current;
    struct signal_stack *own = SYSTEM_CALL(SYS_sigaltstack, NULL, &current) ? NULL : signal_stack_at(current.ss_sp);
    if (own) own->thread = process.id;
}
