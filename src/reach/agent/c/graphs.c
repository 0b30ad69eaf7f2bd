/* Finds the counted kernels in each graph that the process instantiates. An instantiated graph cannot be asked for its nodes. */
#include "agent.h"
#include <sys/mman.h>

/* The values of `CUgraphNodeType`. */
enum { KERNEL_NODE = 0, CHILD_GRAPH_NODE = 4, CONDITIONAL_NODE = 13 };

/* `CUDA_KERNEL_NODE_PARAMS`, which has one of the two handles. */
struct kernel_node {
    uint64_t function, between[6], kernel, context;
};

#define GRAPH_LIMIT 1024
/* Only the pages that are written take memory. */
#define KERNEL_LIMIT (1 << 17)
static struct counted_graph graphs[GRAPH_LIMIT];
static _Atomic int graph_count;

static uint64_t *allocate(size_t words) {
    const long start = system_call(SYS_mmap, 0, words * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start < 0 ? NULL : (uint64_t *)start;
}

static void release(uint64_t *start, size_t from, size_t words) {
    const size_t skipped = (from * sizeof *start + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE;
    if (start && skipped < words * sizeof *start) SYSTEM_CALL(SYS_munmap, (char *)start + skipped, words * sizeof *start - skipped);
}

/* Returns whether all of the graph's launches are known. How often the body of a conditional node runs is decided on the GPU. */
static bool add_kernels(const struct saved_registers *saved, uint64_t graph, struct counted_graph *counted) {
    size_t count = 0;
    if (process.nodes_of_graph(graph, NULL, &count)) return false;
    const size_t room = count;
    uint64_t *nodes = count ? allocate(room) : NULL, child;
    if (!nodes || process.nodes_of_graph(graph, nodes, &count)) return release(nodes, 0, room), !room;
    bool is_whole = true;
    for (size_t index = 0; index < count; index++) {
        struct kernel_node node;
        int type;
        if (process.type_of_node(nodes[index], &type) || type == CONDITIONAL_NODE) {
            is_whole = false;
        } else if (type == CHILD_GRAPH_NODE) {
            is_whole &= !process.graph_of_node(nodes[index], &child) && add_kernels(saved, child, counted);
        } else if (type == KERNEL_NODE) {
            const bool is_known = counted->count < KERNEL_LIMIT && !process.kernel_of_node(nodes[index], &node);
            const uint64_t handle = is_known ? node.function ?: node.kernel : 0;
            if (kernel_of(saved, handle)->is_counted == YES) counted->kernels[counted->count++] = handle;
            is_whole &= is_known;
        }
    }
    release(nodes, 0, room);
    return is_whole;
}

const struct counted_graph *counted_graph(uint64_t handle) {
    for (int index = 0; index < graph_count && index < GRAPH_LIMIT; index++)
        if (graphs[index].handle == handle) return &graphs[index];
    return NULL;
}

/* A new graph can get the handle of one that has been destroyed. */
static bool remember(const struct saved_registers *saved, uint64_t handle, uint64_t graph) {
    struct counted_graph found = {0, 0, allocate(KERNEL_LIMIT)}, *slot = (struct counted_graph *)counted_graph(handle);
    const bool is_whole = found.kernels && add_kernels(saved, graph, &found);
    release(found.kernels, found.count, KERNEL_LIMIT);
    if (!slot && !found.count) return is_whole;
    const int index = slot ? slot - graphs : graph_count++;
    if (index >= GRAPH_LIMIT) return release(found.kernels, 0, found.count), false;
    slot = &graphs[index];
    release(slot->kernels, 0, slot->count);
    slot->kernels = found.kernels;
    slot->count = found.count;
    slot->handle = handle;
    return is_whole;
}

/* The agent makes the call, since the handle is known only afterwards. */
bool instantiate_graph(struct saved_registers *saved) {
    process.uses_graphs = true;
    if (!is_armed() || !process.counts_kernels) return false;
    const int status = call_hooked_function(saved);
    if (!status && !(process.nodes_of_graph && remember(saved, *(uint64_t *)function_argument(saved, 0), function_argument(saved, 1))))
        ask(saved, GRAPH_IS_UNCOUNTED, 0, 0, 0);
    set_result(saved, status);
    return true;
}
