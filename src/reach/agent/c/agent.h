/* The agent is the code that `dbgprof reach` puts into each process, so that it need not trace any. Trampolines call it at
 * the events below. It asks dbgprof through shared memory, and goes on by itself if dbgprof is gone.
 *
 * `layout.rs` has the same structures and enums. */
#pragma once

#include "processor.h"
#include <linux/futex.h>
#include <stdatomic.h>

/* The lowest byte of `saved_registers.event`. The other bytes hold the number that the comment names. */
enum event {
    PROGRAM_STARTS,
    SYSTEM_CALL_BEGINS,
    CHILD_STARTS, /* The number of the system call. */
    LIBRARIES_CHANGE,
    VARIABLE_IS_READ,
    TERMINAL_IS_TESTED,
    WRITE_IS_CALLED, /* The number of the system call that the function makes. */
    MODULE_IS_UNLOADED,
    KERNEL_IS_LAUNCHED, /* An `enum launch_form`. */
    GRAPH_IS_INSTANTIATED,
    LAUNCH_RETURNS = EVENT_OF_RETURN_FROM_LAUNCH,
    GPU_WORK_ENDS,
    EXIT_IS_CALLED,
    JOB_IS_ABORTED,
    GO_PANIC_IS_FATAL,
    CALL_IS_OVER_LIMIT, /* How many came before it. */
    STUB_IS_OVER_LIMIT, /* The same. */
    PLACE_IS_PASSED,    /* The address of its `struct test`. */
    DEBUGGER_HAS_LEFT,
};

enum question {
    ABOUT_TO_EXECUTE, /* The folder's descriptor and the path. */
    EXECUTION_FAILED,
    NEW_LIBRARIES,
    IS_KERNEL_COUNTED, /* The symbol, and where dbgprof is to write the address of its first test. */
    LIMIT_REACHED,     /* How many events have come since the wanted one. */
    IS_LINE_AWAITED,   /* The line, its length and the descriptor. */
    LINE_WRITTEN,
    CRASHED, /* The signal, and whether the processor raised it. */
    DEVICE_EXCEPTION,
    MAY_FILTER_KILL, /* The `sock_fprog` of a seccomp filter, or null for strict mode. */
    GRAPH_IS_UNCOUNTED,
    ABOUT_TO_FAIL, /* Whether that is a crash even outside a signal handler. */
    HELD_AT_LAUNCH,
    BREAKPOINT_IS_HIT,
};

enum answer { UNANSWERED, NO, YES };

enum counter { CALLS, STUB_LAUNCHES, DRIVER_LAUNCHES, COUNTERS };

enum launch_form { PLAIN_LAUNCH, EXTENDED_LAUNCH, GRAPH_LAUNCH, WITH_STREAM_PER_THREAD = 4 };

#define NO_LIMIT UINT64_MAX

#define LAST_SIGNAL 64
#define BIT(signal) (1UL << ((signal) - 1))
/* `CRASH_SIGNALS` in trigger.rs is the same list. */
#define CRASH_SIGNALS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGABRT) | BIT(SIGTRAP) | BIT(SIGSYS))

struct request {
    _Atomic int state;
    int question;
    long thread;
    /* The thread's id is the one that dbgprof knows it by. */
    long shares_pid_namespace;
    /* The addresses of the thread's `saved_registers`, and its signal mask before it began to wait. */
    long registers;
    uint64_t signal_mask;
    long values[3];
    long answer;
};

struct counts {
    _Atomic uint64_t events[COUNTERS];
    /* This many events pass, and each later one asks dbgprof. */
    uint64_t limits[COUNTERS];
    _Atomic long owner;
    long padding;
};

struct instruction {
    /* The detail is a register or a size. For an operator, it says that the right operand is on the stack, and not in `value`. */
    uint32_t operation, detail;
    uint64_t value;
};

#define BREAKPOINT_SLOTS 64
#define COUNTED_TEST -1

/* A condition at one place, or for one kernel. */
struct test {
    /* The index in `hits_to_ignore`, or COUNTED_TEST for the target of `--at`. */
    long breakpoint;
    /* dbgprof's `Decision`, which is zero if nothing is left to the debugger. */
    long decision;
    const struct test *next;
    struct instruction code[];
};

#define REQUEST_SLOTS 1024
#define COUNT_SLOTS 512
#define FILTER_STATES 2048

/* dbgprof shares this with one program and all its forks. */
struct shared {
    /* The kernel clears the owner of this robust mutex when dbgprof dies. */
    _Atomic int dbgprof_is_alive;
    int rest_of_mutex[15];
    /* No process has met a trigger yet. */
    _Atomic long is_armed;
    _Atomic long is_counting;
    _Atomic long awaits_line;
    /* A process has written or launched since dbgprof last cleared this. */
    _Atomic long has_progressed;
    long padding[4];
    _Atomic long open_requests;
    _Atomic long used_count_slots;
    /* The highest counts of the forks whose slots have gone to others. */
    _Atomic uint64_t highest_events[COUNTERS];
    long more_padding[3];
    struct counts counts[COUNT_SLOTS];
    struct request requests[REQUEST_SLOTS];
    /* An automaton that finds the lines which may match. The memory ends before it if no line is awaited. */
    unsigned char filter_accepts[FILTER_STATES];
    uint16_t filter[FILTER_STATES][256];
};

/* Each process has its own copy. */
struct process {
    struct counts *counts;
    long has_threads;
    struct shared *shared;
    /* It is zero in another pid namespace, where dbgprof can be reached only by its polling. */
    long dbgprof;
    /* A child of `vfork` has another id, and must change nothing here. */
    long id;
    /* Which of dbgprof's lists has this process's hooks, and whether a fork may be using the same list. */
    long hook_list;
    long has_forked;
    long catches_crashes;
    /* The process is in the group to which dbgprof's terminal sends SIGQUIT. */
    long hides_quit_key;
    /* The name after `--at` may be that of a kernel. */
    long counts_kernels;
    /* The loader's state, which is zero once a change is complete. */
    const int *loader_state;
    /* Whether the driver is to be told to wait for a debugger at a device exception, and whether it has been. */
    long catches_device_exceptions, is_driver_told_to_wait;
    /* Runtimes are told to write their standard output line by line. */
    long wants_lines;
    /* These are the C library's and Python's, or null. */
    int *standard_output, *standard_error;
    int (*lock_stream)(void *), (*flush_stream)(void *), (*unlock_stream)(void *);
    int (*python_is_initialized)(void);
    void *(*python_thread_state)(void);
    /* These are the driver's, or null. Each returns zero for success. The first two exist from CUDA 12.3. */
    int (*name_of_function)(const char **, uint64_t), (*name_of_kernel)(const char **, uint64_t);
    int (*is_capturing)(uint64_t stream, int *), (*nodes_of_graph)(uint64_t, uint64_t *, size_t *);
    int (*type_of_node)(uint64_t, int *), (*kernel_of_node)(uint64_t, void *), (*graph_of_node)(uint64_t, uint64_t *);
    int (*load_library)(uint64_t *, const char *, void *, void *, int, void *, void *, int), (*kernel_of_library)(uint64_t *, uint64_t, const char *);
    int (*launch_kernel)(uint64_t, int, int, int, int, int, int, int, uint64_t, void *, void *), (*query_stream)(uint64_t);
    /* The state of `probes.c`. The slot is the word of a launching thread's stack that has held the return address. */
    long has_blocking_launches, has_device_exception, misses_probes, probing_thread;
    const struct saved_registers *probing_registers;
    uint64_t *_Atomic replaced_slot, replaced_return_address, probing_stream;
    /* The launch that has reached the limit: its kernel, its stream, and how many launches of its graph lie between the first one
     * of that kernel and itself. */
    const char *reached_symbol;
    uint64_t reached_stream, reached_after_first;
    /* The process's latest launch: its kernel or null, its number among all launches and among those of its kernel, and an address
     * in the stack of its thread and one in its trampoline. The numbers are wrong if the process uses graphs, or has run without its hooks. */
    const char *last_symbol;
    _Atomic uint64_t launches;
    uint64_t launches_of_last_kernel;
    const void *last_launch_stack;
    long last_launch_hook;
    long uses_graphs, misses_launches;
    /* The state of `fast-continue`. Launches and places wait while the debugger is leaving, and the agent then has work to do at
     * its next event. The number of the search tells which kernels have to be asked about again. The thread with the skipped stack
     * pointer stands at a breakpoint that has stopped it already. */
    long is_paused, must_resume, is_fast_running, search, reached_decision;
    uint64_t skipped_stack;
    _Atomic long hits_to_ignore[BREAKPOINT_SLOTS];
    /* A write to any descriptor of the first standard output or error is progress. */
    long watches_progress;
    /* A seccomp filter could end the process for a system call of the agent's. */
    bool is_sandboxed;
};

/* Any other declaration would be reached through a table of addresses, which nothing fills in. */
#pragma GCC visibility push(hidden)

extern struct process process;

/* A store would take the cache line from all other threads. */
static inline void note_progress(void) {
    if (!process.shared->has_progressed) process.shared->has_progressed = true;
}

static inline long set_action(int signal, const struct signal_action *action, struct signal_action *before) {
    return SYSTEM_CALL(SYS_rt_sigaction, signal, action, before, sizeof action->mask);
}

/* With a plain initializer, the compiler would keep the addresses in a table that nothing fills in. */
static inline struct signal_action own_action(void *handler, unsigned long flags, uint64_t mask) {
    return (struct signal_action){handler, flags | SIGNAL_ACTION_HAS_RESTORER, return_from_signal, mask};
}

static inline bool is_dbgprof_alive(void) { return process.shared->dbgprof_is_alive & FUTEX_TID_MASK; }

static inline bool is_armed(void) { return process.shared->is_armed && !process.is_sandboxed && is_dbgprof_alive(); }

/* requests.c */
enum answer ask(const struct saved_registers *saved, enum question question, long first, long second, long third);
bool is_readable(const void *start, size_t length);
long make_saved_call(const struct saved_registers *saved);
void wait_while_held(const struct saved_registers *saved);

/* counts.c */
void note_counts_before_fork(void);
void take_own_counts(void);
void stop_at_limit(const struct saved_registers *saved, enum counter counter, uint64_t earlier_events);

/* kernels.c */
/* What the agent knows of all kernels that have one symbol. */
struct kernel {
    _Atomic uint64_t hash;
    _Atomic enum answer is_counted;
    _Atomic uint64_t launches;
    /* It is null if the kernel stands for several, and valid until the next module is unloaded. */
    const char *symbol;
    /* Without any, each launch counts. */
    const struct test *tests;
    long search;
};
const char *symbol_of(uint64_t handle);
struct kernel *kernel_of(const struct saved_registers *saved, uint64_t handle);
void forget_kernel_handles(void);

/* graphs.c */
/* The counted kernels that one replay launches, in the order in which they were added to the graph. */
struct counted_graph {
    _Atomic uint64_t handle;
    uint64_t count, *kernels;
};
bool instantiate_graph(struct saved_registers *saved);
const struct counted_graph *counted_graph(uint64_t handle);

/* launches.c */
void on_launch(const struct saved_registers *saved, enum launch_form form);
bool is_captured(uint64_t stream);

/* probes.c */
bool is_probe(uint64_t handle);
void probe_after_launch(const struct saved_registers *saved, uint64_t stream);
void on_return_from_launch(const struct saved_registers *saved);
void probe_before_end(const struct saved_registers *saved);

/* conditions.c */
void stop_at_breakpoint(const struct saved_registers *saved, const struct test *test);
void on_place(const struct saved_registers *saved, const struct test *test);
const struct test *first_passed_test(const struct test *test, const struct saved_registers *saved, uint64_t parameters);

/* safe_reads.h */
extern _Atomic uint64_t generation_of_pages;
static inline void forget_readable_pages(void) { generation_of_pages++; }

/* crashes.c */
void resume_catching_crashes(void);
void start_catching_crashes(void);
void stop_catching_crashes(void);
extern bool is_catching;
static inline bool is_catching_crashes(void) { return is_catching; }
void before_failure(const struct saved_registers *saved, bool is_crash);
struct signal_action action_for_crash(int signal, struct signal_action action);
bool is_crash_stand_in(const struct signal_action *action);

/* quit_key.c */
void start_hiding_quit_key(void);
void stop_ignoring_quit_key(void);
struct signal_action action_for_quit_key(struct signal_action action);
bool is_quit_key_stand_in(const struct signal_action *action);

/* signal_actions.c */
/* What the program has asked for, while the kernel has a stand-in of the agent's. */
extern struct signal_action programs_actions[LAST_SIGNAL + 1];
void replace_action(int signal, struct signal_action current);
bool change_signal_action(struct saved_registers *saved);
void let_handlers_use_signal_stacks(void);

/* signal_stacks.c */
void give_thread_a_signal_stack(void);
void give_no_more_signal_stacks(void);
void keep_signal_stack_after_fork(void);
bool change_signal_stack(struct saved_registers *saved);

/* streams.c */
void note_first_streams(void);
void note_output_to(int descriptor);
bool watch_write(struct saved_registers *saved, bool has_vectors);
bool answer_for_variable(struct saved_registers *saved);
bool answer_for_terminal(struct saved_registers *saved);

#pragma GCC visibility pop
