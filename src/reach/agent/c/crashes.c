/* Catches a crash with a signal handler of which the program knows nothing.
 *
 * The handler stands in for the default action, and the program is told that it has the default. It asks dbgprof, puts the
 * default back and raises the signal again. So the process ends as it would have, unless dbgprof has begun to trace it. */
#define _GNU_SOURCE
#include "agent.h"
#include <signal.h>
#include <ucontext.h>

/* `CRASH_SIGNALS` in trigger.rs is the same list. */
#define CRASH_SIGNALS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGABRT) | BIT(SIGTRAP) | BIT(SIGSYS))
#define LAST_CRASH_SIGNAL SIGSYS

/* What the program has asked for, while the kernel has one of the agent's handlers instead. */
static struct signal_action programs_actions[LAST_CRASH_SIGNAL + 1];
static bool is_catching;

/* SA_ONSTACK means nothing in a program that has no signal stack, and must not send its handlers to the agent's. */
static _Atomic uint64_t kept_off_signal_stacks;
static bool has_own_signal_stack;

static bool is_crash_signal(long signal) { return signal > 0 && signal <= LAST_CRASH_SIGNAL && (CRASH_SIGNALS & BIT(signal)); }

bool is_catching_crashes(void) { return is_catching; }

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

/* Remembers what the program is to be told when it asks for the action. */
static struct signal_action action_for_kernel(int signal, struct signal_action action) {
    kept_off_signal_stacks &= ~BIT(signal);
    if (!is_catching) return action;
    if (is_crash_signal(signal) && (action.handler == SIG_DFL || (action.handler != SIG_IGN && (action.flags & SA_RESETHAND)))) {
        programs_actions[signal] = action;
        programs_actions[signal].mask &= ~(BIT(SIGKILL) | BIT(SIGSTOP));
        if (action.handler == SIG_DFL) return in_place_of_default();
        action.handler = before_only_run;
    }
    if ((action.flags & SA_ONSTACK) && !has_own_signal_stack && signal != SIGKILL && signal != SIGSTOP) {
        kept_off_signal_stacks |= BIT(signal);
        action.flags &= ~SA_ONSTACK;
    }
    return action;
}

bool change_signal_action(struct saved_registers *saved) {
    const int signal = argument(saved, 0);
    const struct signal_action *given = (void *)argument(saved, 1);
    struct signal_action *before = (void *)argument(saved, 2);
    if (!is_catching && !kept_off_signal_stacks) return false;
    if (signal < 1 || signal > LAST_SIGNAL || argument(saved, 3) != sizeof given->mask) return false;
    if (given && !is_readable(given, sizeof *given)) return false;
    const bool was_kept_off = kept_off_signal_stacks & BIT(signal);
    if (!is_crash_signal(signal) && !was_kept_off && !(given && (given->flags & SA_ONSTACK))) return false;

    const struct signal_action hidden = programs_actions[is_crash_signal(signal) ? signal : 0];
    struct signal_action replacement;
    const bool is_replaced = given && SYSTEM_CALL(SYS_getpid) == process.id;
    if (is_replaced) replacement = action_for_kernel(signal, *given);
    const long result = set_action(signal, is_replaced ? &replacement : given, before);
    if (!result && before && is_agents(before)) *before = hidden;
    else if (!result && before && was_kept_off) before->flags |= SA_ONSTACK;
    set_result(saved, result);
    return true;
}

void let_handlers_use_signal_stacks(void) {
    has_own_signal_stack = true;
    const uint64_t signals = atomic_exchange(&kept_off_signal_stacks, 0);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct signal_action action;
        if (!(signals & BIT(signal)) || set_action(signal, NULL, &action)) continue;
        action.flags |= SA_ONSTACK;
        set_action(signal, &action, NULL);
    }
}
