/* Numbers all launches, and counts those of the wanted kernel, with the ones that a graph replays. */
#include "agent.h"

enum { STREAM_PER_THREAD = 2, STREAM_IN_CONFIGURATION = 4, STREAM_OF_PLAIN_LAUNCH = 8, PARAMETERS_OF_PLAIN_LAUNCH, PARAMETERS_OF_EXTENDED_LAUNCH = 2 };

/* The stream as any other call names it. */
static uint64_t stream_of(const struct saved_registers *saved, enum launch_form form) {
    const enum launch_form call = form & ~WITH_STREAM_PER_THREAD;
    const uint64_t *configuration = (uint64_t *)function_argument(saved, 0);
    const uint64_t stream = call == PLAIN_LAUNCH   ? (uint64_t)function_argument(saved, STREAM_OF_PLAIN_LAUNCH)
                            : call == GRAPH_LAUNCH ? (uint64_t)function_argument(saved, 1)
                            : configuration        ? configuration[STREAM_IN_CONFIGURATION]
                                                   : 0;
    return !stream && call != form ? STREAM_PER_THREAD : stream;
}

/* A launch into a stream that is being captured runs nothing. */
bool is_captured(uint64_t stream) {
    int status = 0;
    return process.is_capturing && !process.is_capturing(stream, &status) && status;
}

/* One call launches these kernels. */
static void count(const struct saved_registers *saved, uint64_t stream, const uint64_t *kernels, uint64_t launches) {
    if (!launches || !process.shared->is_counting || is_captured(stream)) return;
    const uint64_t earlier = atomic_fetch_add(&process.counts->events[DRIVER_LAUNCHES], launches);
    const uint64_t limit = process.counts->limits[DRIVER_LAUNCHES], wanted = limit - earlier;
    if (earlier + launches <= limit) return;
    if (earlier > limit) return stop_at_limit(saved, DRIVER_LAUNCHES, earlier);
    uint64_t first = 0;
    while (kernels[first] != kernels[wanted]) first++;
    process.reached_symbol = symbol_of(kernels[wanted]);
    process.reached_stream = stream;
    process.reached_after_first = wanted - first;
    stop_at_limit(saved, DRIVER_LAUNCHES, limit);
}

static void test_launch(const struct saved_registers *saved, enum launch_form form, uint64_t handle, const struct kernel *kernel) {
    const bool is_extended = (form & ~WITH_STREAM_PER_THREAD) == EXTENDED_LAUNCH;
    const uint64_t parameters = function_argument(saved, is_extended ? PARAMETERS_OF_EXTENDED_LAUNCH : PARAMETERS_OF_PLAIN_LAUNCH);
    const uint64_t stream = stream_of(saved, form);
    const struct test *test = first_passed_test(kernel->tests, saved, parameters);
    if (kernel->tests && !test) return;
    process.reached_decision = test ? test->decision : 0;
    if (!test || test->breakpoint == COUNTED_TEST) return count(saved, stream, &handle, 1);
    if (is_captured(stream)) return;
    process.reached_symbol = symbol_of(handle);
    process.reached_stream = stream;
    process.reached_after_first = 0;
    stop_at_breakpoint(saved, test);
}

/* A breakpoint could be in any kernel of the graph. */
static void ask_about_replay(const struct saved_registers *saved) {
    static long asked_in_search;
    if (asked_in_search == process.search) return;
    if (process.counts_kernels) ask(saved, BREAKPOINT_IS_HIT, 0, 0, 0);
    asked_in_search = process.search;
}

void on_launch(const struct saved_registers *saved, enum launch_form form) {
    const enum launch_form call = form & ~WITH_STREAM_PER_THREAD;
    const uint64_t handle = function_argument(saved, call == EXTENDED_LAUNCH);
    if (is_probe(handle)) return;
    if (process.is_paused || is_armed()) wait_while_held(saved);
    if (!is_armed()) return;
    note_progress();
    process.last_launch_hook = saved->return_address;
    if (call == GRAPH_LAUNCH) {
        const struct counted_graph *graph = counted_graph(handle);
        process.last_symbol = NULL;
        if (process.is_fast_running) ask_about_replay(saved);
        else if (graph) count(saved, stream_of(saved, form), graph->kernels, graph->count);
    } else {
        struct kernel *kernel = kernel_of(saved, handle);
        process.launches++;
        process.last_symbol = kernel->symbol;
        process.launches_of_last_kernel = ++kernel->launches;
        process.last_launch_stack = saved;
        if (kernel->is_counted == YES) test_launch(saved, form, handle, kernel);
    }
    probe_after_launch(saved, stream_of(saved, form));
}
