/* Keeps Ctrl-\ from the program. The terminal sends SIGQUIT to the whole job, and under `reach` it is meant for dbgprof alone. */
#define _GNU_SOURCE
#include "agent.h"
#include <signal.h>

static bool is_hiding;

/* The last call must be a jump, since no unwinder gets through a frame of the agent. */
static void unless_from_terminal(int signal, siginfo_t *info, void *context) {
    void (*handler)(int, siginfo_t *, void *) = programs_actions[signal].handler;
    if (handler > (typeof(handler))SIG_IGN && !(info->si_code == SI_KERNEL && is_dbgprof_alive())) handler(signal, info, context);
}

/* The kernel keeps the restorer even of an action that needs none, so that tells the agent's SIG_IGN from the program's. */
static bool is_ignored_by_agent(const struct signal_action *action) {
    return action->handler == SIG_IGN && action->restorer == return_from_signal;
}

bool is_quit_key_stand_in(const struct signal_action *action) { return action->handler == unless_from_terminal || is_ignored_by_agent(action); }

/* A handler in place of the default action could look at the sender, but would end the very wait that the user wants to see. */
struct signal_action action_for_quit_key(struct signal_action action) {
    if (!is_hiding || action.handler == SIG_IGN) return action;
    if (action.handler == SIG_DFL) return own_action(SIG_IGN, 0, 0);
    action.handler = unless_from_terminal;
    action.flags |= SA_SIGINFO;
    return action;
}

void start_hiding_quit_key(void) {
    struct signal_action current;
    if (!process.hides_quit_key || set_action(SIGQUIT, NULL, &current)) return;
    is_hiding = true;
    if (current.handler != SIG_DFL) return;
    programs_actions[SIGQUIT] = current;
    current = action_for_quit_key(current);
    set_action(SIGQUIT, &current, NULL);
}

/* A new program would inherit an ignored signal. */
void stop_ignoring_quit_key(void) {
    struct signal_action current;
    if (is_hiding && !set_action(SIGQUIT, NULL, &current) && is_ignored_by_agent(&current)) set_action(SIGQUIT, &programs_actions[SIGQUIT], NULL);
}
