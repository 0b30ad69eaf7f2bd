/* Hands each event to the code for it, and follows the process through `fork` and `execve`. */
#define _GNU_SOURCE
#include "agent.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifndef SYS_clone3
#define SYS_clone3 435
#endif

/* dbgprof traces the thread through the call, and puts an agent into the new program. */
static bool execute(struct saved_registers *saved, long folder, long path) {
    /* A search of PATH tries many files that do not exist. */
    if (folder == AT_FDCWD && SYSTEM_CALL(SYS_faccessat, folder, path, F_OK) == -ENOENT) return false;
    const bool is_followed = is_armed() && ask(saved, ABOUT_TO_EXECUTE, folder, path, 0) == YES;
    if (!is_followed && !process.hides_quit_key) return false;
    stop_ignoring_quit_key();
    set_result(saved, make_saved_call(saved));
    if (SYSTEM_CALL(SYS_getpid) == process.id) start_hiding_quit_key();
    if (is_followed) ask(saved, EXECUTION_FAILED, 0, 0, 0);
    return true;
}

static void before_clone(uint64_t flags) {
    if (!(flags & CLONE_VM)) {
        process.has_forked = true;
        note_counts_before_fork();
    } else if (!(flags & CLONE_VFORK)) {
        process.has_threads = true;
    }
}

static void after_fork(void) {
    process.id = SYSTEM_CALL(SYS_getpid);
    if (SYSTEM_CALL(SYS_getppid) == 0) process.dbgprof = 0;
    process.is_fast_running = process.is_paused = false;
    take_own_counts();
    keep_signal_stack_after_fork();
}

/* The arguments of `clone3` may be gone by now. C libraries use it only for children that share their memory. */
static void in_child(const struct saved_registers *saved, long call) {
    if (always_forks(call) || (call == SYS_clone && !(argument(saved, 0) & CLONE_VM))) after_fork();
    else if (SYSTEM_CALL(SYS_getpid) == process.id) give_thread_a_signal_stack();
}

/* A filter also applies to every program that the process starts. Libraries probe for seccomp with a null filter. */
static void before_seccomp(const struct saved_registers *saved, bool is_strict, bool is_filter) {
    const long filter = is_filter ? argument(saved, 2) : 0;
    if (!(is_strict || filter) || ask(saved, MAY_FILTER_KILL, filter, 0, 0) == NO) return;
    stop_catching_crashes();
    stop_ignoring_quit_key();
    process.is_sandboxed = true;
}

static void before_signal(const struct saved_registers *saved, int signal) {
    if (signal == SIGKILL || signal == SIGTERM) before_failure(saved, false);
}

/* The C library's function is left to make a call that has failed once more, so that it sets `errno`. */
static bool in_write_function(struct saved_registers *saved, long call) {
    set_call_number(saved, call);
    return watch_write(saved, call == SYS_writev) && result_of_call(saved) >= 0;
}

/* Returns whether the agent has made the call itself. */
static bool before_system_call(struct saved_registers *saved) {
    const long first = argument(saved, 0), second = argument(saved, 1);
    if (process.is_sandboxed && call_number(saved) != SYS_write && call_number(saved) != SYS_sigaltstack) return false;
    switch (call_number(saved)) {
    case SYS_write: return watch_write(saved, false);
    case SYS_writev: return watch_write(saved, true);
    case SYS_rt_sigaction: return change_signal_action(saved);
    case SYS_sigaltstack: return change_signal_stack(saved);
    case SYS_execve: return execute(saved, AT_FDCWD, first);
    case SYS_execveat: return execute(saved, (int)first, second);
    case SYS_exit_group: before_failure(saved, false); return false;
    case SYS_kill: before_signal(saved, second); return false;
    case SYS_tgkill: before_signal(saved, argument(saved, 2)); return false;
    case SYS_sendfile: note_output_to(first); return false;
    case SYS_splice:
    case SYS_copy_file_range: note_output_to(argument(saved, 2)); return false;
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_shmdt:
    case SYS_brk: forget_readable_pages(); return false;
    case SYS_mlockall: give_no_more_signal_stacks(); return false;
    case SYS_prctl:
        if ((int)first == PR_SET_SECCOMP) before_seccomp(saved, second == SECCOMP_MODE_STRICT, second == SECCOMP_MODE_FILTER);
        return false;
    case SYS_seccomp:
        before_seccomp(saved, (int)first == SECCOMP_SET_MODE_STRICT && !second, (int)first == SECCOMP_SET_MODE_FILTER);
        return false;
    case SYS_clone: before_clone(first); return false;
    case SYS_clone3:
        if (is_readable((void *)first, sizeof(uint64_t))) before_clone(*(uint64_t *)first);
        return false;
    default:
        if (always_forks(call_number(saved))) before_clone(0);
        return false;
    }
}

static inline bool handle_in_driver(struct saved_registers *saved, enum event event, uint64_t number) {
    switch (event) {
    case GRAPH_IS_INSTANTIATED: return instantiate_graph(saved);
    case LAUNCH_RETURNS: on_return_from_launch(saved); break;
    case GPU_WORK_ENDS: probe_before_end(saved); break;
    case MODULE_IS_UNLOADED: forget_kernel_handles(); break;
    default: on_launch(saved, number);
    }
    return false;
}

/* Returns whether the trampoline is to skip the system call, or to return from the function. */
static __attribute__((noinline)) bool handle(struct saved_registers *saved, enum event event, uint64_t number) {
    switch (event) {
    case SYSTEM_CALL_BEGINS: return before_system_call(saved);
    case WRITE_IS_CALLED: return in_write_function(saved, number);
    case VARIABLE_IS_READ: return answer_for_variable(saved);
    case TERMINAL_IS_TESTED: return answer_for_terminal(saved);
    case GRAPH_IS_INSTANTIATED:
    case LAUNCH_RETURNS:
    case GPU_WORK_ENDS:
    case MODULE_IS_UNLOADED:
    case KERNEL_IS_LAUNCHED: return HOOKS_DRIVER && handle_in_driver(saved, event, number);
    case PROGRAM_STARTS:
        process.id = SYSTEM_CALL(SYS_getpid);
        process.counts->owner = process.id;
        note_first_streams();
        start_catching_crashes();
        start_hiding_quit_key();
        break;
    case CHILD_STARTS:
        /* A new thread can get the stack of an earlier one. */
        forget_readable_pages();
        if (!process.is_sandboxed) in_child(saved, number);
        break;
    case LIBRARIES_CHANGE:
        forget_readable_pages();
        if (is_armed() && !(process.loader_state && *process.loader_state)) {
            ask(saved, NEW_LIBRARIES, 0, 0, 0);
            start_catching_crashes();
            start_hiding_quit_key();
        }
        break;
    case EXIT_IS_CALLED:
    case JOB_IS_ABORTED: before_failure(saved, false); break;
    case GO_PANIC_IS_FATAL: before_failure(saved, true); break;
    case PLACE_IS_PASSED:
    case DEBUGGER_HAS_LEFT: break;
    case CALL_IS_OVER_LIMIT: stop_at_limit(saved, CALLS, number); break;
    case STUB_IS_OVER_LIMIT:
        /* A stub does not know the symbol of a kernel that takes a lambda, and is passed by a launch that is only captured. */
        if (process.name_of_function) process.counts->limits[STUB_LAUNCHES] = NO_LIMIT;
        stop_at_limit(saved, STUB_LAUNCHES, number);
        break;
    }
    return false;
}

/* The agent has not seen what the process did under the debugger. */
static __attribute__((noinline)) void resume(void) {
    forget_readable_pages();
    if (HOOKS_DRIVER) forget_kernel_handles();
    process.must_resume = false;
    resume_catching_crashes();
}

void handle_event(struct saved_registers *saved) {
    const enum event event = saved->event & 0xff;
    const uint64_t number = (uint64_t)saved->event >> 8;
    if (process.must_resume) resume();
    if (event == PLACE_IS_PASSED) on_place(saved, (const struct test *)number);
    else saved->event = handle(saved, event, number);
}
