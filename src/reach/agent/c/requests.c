/* Asks dbgprof a question, and waits for the answer. */
#include "agent.h"
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>

enum request_state { FREE, CLAIMED, ASKED, ANSWERED };

struct process process;
/* dbgprof finds it by this name. */
extern __attribute__((alias("process"), visibility("protected"))) struct process process_state;
/* /proc shows this as the name of the shared memory. */
__attribute__((visibility("protected"))) const char name_of_shared[] = "dbgprof-reach";
/* Its size lets a test compare the layout with that of `layout.rs`. */
__attribute__((visibility("protected"))) char size_of_shared[sizeof(struct shared) % SMALLEST_PAGE];

/* The last argument lets dbgprof find a thread that has another id in dbgprof's pid namespace. */
static void nap_while(_Atomic int *word, int value, long thread) {
    const struct timespec nap = {0, 100000000};
    system_call(SYS_futex, (long)word, FUTEX_WAIT, value, (long)&nap, 0, thread);
}

static struct request *claim_request(void) {
    while (is_dbgprof_alive()) {
        for (struct request *request = process.shared->requests; request < process.shared->requests + REQUEST_SLOTS; request++) {
            int expected = FREE;
            if (atomic_compare_exchange_strong(&request->state, &expected, CLAIMED)) return request;
        }
        nap_while(&process.shared->requests->state, ASKED, 0);
    }
    return NULL;
}

/* The kernel drops an ignored signal only if it is not blocked. Otherwise it interrupts another thread's call. */
static uint64_t signals_that_are_not_ignored(void) {
    const uint64_t ignored_by_default = BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH);
    uint64_t signals = UINT64_MAX;
    for (int signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct signal_action action;
        if (set_action(signal, NULL, &action)) continue;
        if (action.handler == SIG_IGN || (action.handler == SIG_DFL && (ignored_by_default & BIT(signal)))) signals &= ~BIT(signal);
    }
    return signals;
}

/* Signals are blocked meanwhile, since a handler could leave by `longjmp` or ask another question. */
enum answer ask(const struct saved_registers *saved, enum question question, long first, long second, long third) {
    uint64_t mask = signals_that_are_not_ignored();
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &mask, &mask, sizeof mask);
    enum answer answer = UNANSWERED;
    struct request *request = claim_request();
    if (request) {
        request->question = question;
        request->thread = SYSTEM_CALL(SYS_gettid);
        request->shares_pid_namespace = process.dbgprof != 0;
        request->registers = (long)saved;
        request->signal_mask = mask;
        request->values[0] = first;
        request->values[1] = second;
        request->values[2] = third;
        request->answer = UNANSWERED;
        process.shared->open_requests++;
        request->state = ASKED;
        if (process.dbgprof) SYSTEM_CALL(SYS_kill, process.dbgprof, SIGURG);
        while (request->state == ASKED && is_dbgprof_alive()) nap_while(&request->state, ASKED, request->thread);
        answer = request->answer;
        request->state = FREE;
    }
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return answer;
}

/* A system call that is given a bad pointer must fail with EFAULT, and must not crash in the agent. `rt_sigprocmask` reads
 * its set before it refuses an unknown operation. */
bool is_readable(const void *start, size_t length) {
    const uintptr_t end = (uintptr_t)start + length;
    if (end < (uintptr_t)start) return false;
    for (uintptr_t page = (uintptr_t)start & -SMALLEST_PAGE; length && page < end; page += SMALLEST_PAGE)
        if (SYSTEM_CALL(SYS_rt_sigprocmask, -1, page + 8, NULL, sizeof(uint64_t)) == -EFAULT) return false;
    return true;
}

/* Makes the system call that the thread was about to make. */
long make_saved_call(const struct saved_registers *saved) {
    return system_call(call_number(saved), argument(saved, 0), argument(saved, 1), argument(saved, 2), argument(saved, 3),
                       argument(saved, 4), argument(saved, 5));
}

/* After a device exception, a thread that went on launching would fill the driver's queue, and then keep a lock that the debugger's
 * attach needs. While the debugger is leaving, its launches would not be tested. */
void wait_while_held(const struct saved_registers *saved) {
    if ((process.has_device_exception || process.is_paused) && is_dbgprof_alive()) ask(saved, HELD_AT_LAUNCH, 0, 0, 0);
}
