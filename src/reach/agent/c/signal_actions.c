/* Makes the program's calls of `sigaction`. The kernel gets the agent's stand-ins, and the program is told what it has set itself. */
#define _GNU_SOURCE
#include "agent.h"
#include <signal.h>

struct signal_action programs_actions[LAST_SIGNAL + 1];

/* The kernel has other flags for these signals than the program has set. */
static _Atomic uint64_t with_other_flags;
/* SA_ONSTACK means nothing in a program that has no signal stack, and must not send its handlers to the agent's. */
static _Atomic uint64_t kept_off_signal_stacks;
static bool has_own_signal_stack;

static struct signal_action action_for_kernel(int signal, const struct signal_action given) {
    struct signal_action action = given;
    programs_actions[signal] = given;
    programs_actions[signal].mask &= ~(BIT(SIGKILL) | BIT(SIGSTOP));
    if (CRASH_SIGNALS & BIT(signal)) action = action_for_crash(signal, given);
    if (signal == SIGQUIT) action = action_for_quit_key(given);
    kept_off_signal_stacks &= ~BIT(signal);
    if (is_catching_crashes() && given.handler != SIG_DFL && (given.flags & SA_ONSTACK) && !has_own_signal_stack) {
        kept_off_signal_stacks |= BIT(signal);
        action.flags &= ~SA_ONSTACK;
    }
    if (action.flags != given.flags) with_other_flags |= BIT(signal);
    else with_other_flags &= ~BIT(signal);
    return action;
}

void replace_action(int signal, struct signal_action current) {
    current = action_for_kernel(signal, current);
    set_action(signal, &current, NULL);
}

bool change_signal_action(struct saved_registers *saved) {
    const int signal = argument(saved, 0);
    const struct signal_action *given = (void *)argument(saved, 1);
    struct signal_action *before = (void *)argument(saved, 2);
    if (!is_catching_crashes() && !process.hides_quit_key && !with_other_flags) return false;
    if (signal < 1 || signal > LAST_SIGNAL || signal == SIGKILL || signal == SIGSTOP || argument(saved, 3) != sizeof given->mask) return false;
    if (given && !is_readable(given, sizeof *given)) return false;
    const bool had_other_flags = with_other_flags & BIT(signal);
    if (!((CRASH_SIGNALS | BIT(SIGQUIT)) & BIT(signal)) && !had_other_flags && !(given && (given->flags & SA_ONSTACK))) return false;

    const struct signal_action hidden = programs_actions[signal];
    struct signal_action replacement;
    const bool is_replaced = given && SYSTEM_CALL(SYS_getpid) == process.id;
    if (is_replaced) replacement = action_for_kernel(signal, *given);
    const long result = set_action(signal, is_replaced ? &replacement : given, before);
    const unsigned long changed_flags = SA_ONSTACK | SA_SIGINFO;
    if (!result && before && (is_crash_stand_in(before) || is_quit_key_stand_in(before))) *before = hidden;
    else if (!result && before && had_other_flags) before->flags = (before->flags & ~changed_flags) | (hidden.flags & changed_flags);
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
