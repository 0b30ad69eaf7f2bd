/* Names the kernels that the process launches, and remembers which of them are counted. */
#include "agent.h"

/* Both are hash tables, and a search ends only at a free slot. */
#define SLOTS (1 << 14)
static struct kernel kernels[SLOTS];
static struct known_handle {
    _Atomic uint64_t handle;
    struct kernel *_Atomic kernel;
} handles[SLOTS];
static _Atomic int kernel_count, handle_count;

/* These stand for the kernels that have no name, or no room in the table. */
static struct kernel other_kernel, other_counted_kernel;

/* A launch call takes a `CUfunction` or a `CUkernel`. Before CUDA 12.3 the driver cannot be asked for its name, and the layout
 * is tried that `cuda/handles.rs` describes. */
const char *symbol_of(uint64_t handle) {
    const struct { int tag; const char *symbol; } *fields = (void *)handle;
    const char *symbol = NULL;
    if (!is_readable(fields, sizeof *fields)) return NULL;
    if (!process.name_of_function || !process.name_of_kernel)
        return (fields->tag == 1 || fields->tag == 2) && is_readable(fields->symbol, 1) ? fields->symbol : NULL;
    /* The driver logs each call that fails, so the likelier one comes first. */
    if (fields->tag == 2 && !process.name_of_kernel(&symbol, handle)) return symbol;
    return !process.name_of_function(&symbol, handle) || !process.name_of_kernel(&symbol, handle) ? symbol : NULL;
}

static uint64_t hash_of(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; ((uintptr_t)text % SMALLEST_PAGE || is_readable(text, 1)) && *text; text++) hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    return hash | 1UL << 63;
}

static struct kernel *kernel_named(const char *symbol) {
    const uint64_t hash = hash_of(symbol);
    for (uint64_t slot = hash;; slot++) {
        struct kernel *kernel = &kernels[slot % SLOTS];
        uint64_t found = kernel->hash;
        if (!found && kernel_count >= SLOTS / 2) return NULL;
        if (!found && atomic_compare_exchange_strong(&kernel->hash, &found, hash)) return kernel_count++, kernel;
        if (found == hash) return kernel;
    }
}

static struct kernel *look_at(const struct saved_registers *saved, uint64_t handle) {
    const char *symbol = symbol_of(handle);
    if (!symbol) return &other_kernel;
    struct kernel *kernel = kernel_named(symbol);
    if (kernel) kernel->symbol = symbol;
    if (kernel && kernel->is_counted && kernel->search == process.search) return kernel;
    const struct test *volatile tests = NULL;
    const bool is_counted = process.counts_kernels && ask(saved, IS_KERNEL_COUNTED, (long)symbol, (long)&tests, 0) == YES;
    /* The driver sees every launch, and a stub sees none where it was inlined. */
    if (is_counted) process.counts->limits[STUB_LAUNCHES] = NO_LIMIT;
    if (!kernel) kernel = is_counted ? &other_counted_kernel : &other_kernel;
    kernel->tests = tests;
    kernel->is_counted = is_counted ? YES : NO;
    kernel->search = process.search;
    return kernel;
}

/* Another kernel can get the handle of one that has been unloaded. */
void forget_kernel_handles(void) {
    process.last_symbol = NULL;
    if (!atomic_exchange(&handle_count, 0)) return;
    for (struct known_handle *known = handles; known < handles + SLOTS; known++)
        if (known->handle) known->kernel = NULL, known->handle = 0;
}

struct kernel *kernel_of(const struct saved_registers *saved, uint64_t handle) {
    if (!handle) return &other_kernel;
    if (handle_count >= SLOTS / 2) forget_kernel_handles();
    for (uint64_t slot = handle * 0x9e3779b97f4a7c15 >> 32;; slot++) {
        struct known_handle *known = &handles[slot % SLOTS];
        uint64_t found = known->handle;
        if (!found && atomic_compare_exchange_strong(&known->handle, &found, handle)) handle_count++;
        else if (found != handle) continue;
        struct kernel *kernel = known->kernel;
        return kernel ? kernel : (known->kernel = look_at(saved, handle));
    }
}
