/* Catches a crash with a signal handler of which the program knows nothing.
 *
 * The handler stands in for the default action, and the program is told that it has the default. It asks dbgprof, puts the
 * default back and raises the signal again. So the process ends as it would have, unless dbgprof has begun to trace it.
 *
 * A handler of the program's own is left to run. If it ends the process, dbgprof finds the signal on the stack. */
#define _GNU_SOURCE
#include "agent.h"
#include <signal.h>
#include <ucontext.h>

typedef void signal_handler(int, siginfo_t *, void *);

bool is_catching;
static bool has_caught, has_run_own_handler;

static bool fails_agents_read(siginfo_t *info, void *context) {
    uintptr_t *place = interrupted_place(context);
    if (info->si_code <= 0 || *place < (uintptr_t)read_or_fail || *place >= (uintptr_t)failed_read) return false;
    forget_readable_pages();
    *place = (uintptr_t)failed_read;
    return true;
}

static void on_crash(int signal, siginfo_t *info, ucontext_t *context) {
    if (fails_agents_read(info, context)) return;
    if (is_armed() && ask(NULL, CRASHED, signal, info->si_code > 0, 0) == YES) stop_catching_crashes();
    const struct signal_action default_action = {SIG_DFL, 0, NULL, 0};
    set_action(signal, &default_action, NULL);
    /* It arrives when this handler has returned, with the registers and the description of the first time. */
    SYSTEM_CALL(SYS_rt_tgsigqueueinfo, SYSTEM_CALL(SYS_getpid), SYSTEM_CALL(SYS_gettid), signal, info);
    *(uint64_t *)&context->uc_sigmask &= ~BIT(signal);
}

static struct signal_action in_place_of_default(void) {
    return own_action(on_crash, SA_SIGINFO | SA_ONSTACK, UINT64_MAX);
}

static __attribute__((noinline)) void reset_action(int signal) {
    const bool is_own = SYSTEM_CALL(SYS_getpid) == process.id;
    const struct signal_action next = is_catching && is_own ? in_place_of_default() : (struct signal_action){SIG_DFL, 0, NULL, 0};
    if (is_own) programs_actions[signal].handler = SIG_DFL;
    set_action(signal, &next, NULL);
}

/* With SA_RESETHAND the kernel would put the real default back. Open MPI's handler is one of these. The last call must be a jump,
 * since no unwinder gets through a frame of the agent. */
static void before_handler(int signal, siginfo_t *info, void *context) {
    if (fails_agents_read(info, context)) return;
    has_run_own_handler = true;
    signal_handler *handler = programs_actions[signal].handler;
    if (programs_actions[signal].flags & SA_RESETHAND) reset_action(signal);
    if (handler > (signal_handler *)(void *)SIG_IGN) handler(signal, info, context);
}

bool is_crash_stand_in(const struct signal_action *action) { return action->handler == on_crash || action->handler == before_handler; }

struct signal_action action_for_crash(int signal, struct signal_action action) {
    if (!is_catching || action.handler == SIG_IGN) return action;
    if (action.handler == SIG_DFL) return in_place_of_default();
    action.handler = before_handler;
    /* Only with SA_SIGINFO does the kernel write the signal's number on the stack. A handler that takes one argument does not notice. */
    action.flags = (action.flags | SA_SIGINFO) & ~(unsigned long)SA_RESETHAND;
    return action;
}

void start_catching_crashes(void) {
    if (is_catching || !process.catches_crashes) return;
    is_catching = true;
    if (!has_caught) give_thread_a_signal_stack();
    has_caught = true;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct signal_action current;
        if ((CRASH_SIGNALS & BIT(signal)) && !set_action(signal, NULL, &current) && !is_crash_stand_in(&current)) replace_action(signal, current);
    }
}

void resume_catching_crashes(void) {
    process.catches_crashes = has_caught && !process.is_sandboxed;
    start_catching_crashes();
}

/* A debugger would otherwise show each crash twice. */
void stop_catching_crashes(void) {
    if (SYSTEM_CALL(SYS_getpid) == process.id) {
        is_catching = false;
        process.catches_crashes = false;
    }
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct signal_action current;
        if ((CRASH_SIGNALS & BIT(signal)) && !set_action(signal, NULL, &current) && is_crash_stand_in(&current))
            set_action(signal, &programs_actions[signal], NULL);
    }
}

/* If dbgprof hands the thread to the debugger, `ask` does not return. */
void before_failure(const struct saved_registers *saved, bool is_crash) {
    if (is_armed() && (is_crash || has_run_own_handler)) ask(saved, ABOUT_TO_FAIL, is_crash, 0, 0);
}
