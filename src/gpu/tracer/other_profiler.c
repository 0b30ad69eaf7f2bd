// CUPTI serves one client, and has no way to tell it that another one has come. So a jump is written over the start of each
// function with which a client begins. The first such call puts all the bytes back, and then goes on as it would have.
#define _GNU_SOURCE
#include "other_profiler.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#ifndef __x86_64__
// No patch of CUPTI has been tried here, so dbgprof traces the GPU only where the user asks for it.
bool watch_for_other_profiler(void *cupti, void (*step_aside)(void)) { return true; }

void call_unwatched(void (*function)(void)) { function(); }
#else

#define FIRST_CALLS(X)                                                                                                         \
    X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiActivityRegisterCallbacks) X(cuptiActivityRegisterCallbacks_v2)             \
    X(cuptiActivityRegisterTimestampCallback) X(cuptiActivitySetAttribute) X(cuptiProfilerInitialize)                         \
    X(cuptiActivityEnable) X(cuptiActivityEnableAndDump) X(cuptiActivityEnableContext) X(cuptiFinalize)

// None of those functions takes more arguments than these.
typedef int first_call(void *, void *, void *, void *);

// movabs $target, %rax; jmp *%rax
struct __attribute__((packed)) jump {
    uint8_t load[2];
    first_call *target;
    uint8_t go[2];
};

struct watched_function {
    first_call *replacement, *original;
    struct jump first_bytes;
};

#define INDEX(name) AT_##name,
enum { FIRST_CALLS(INDEX) WATCHED_COUNT };
static struct watched_function watched[WATCHED_COUNT];
static void (*on_first_call)(void);
static pthread_mutex_t code_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_watching;

static bool write_code(void *at, const struct jump *bytes) {
    char *page = (char *)((uintptr_t)at & -4096);
    size_t length = (char *)at + sizeof *bytes - page;
    if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
    memcpy(at, bytes, sizeof *bytes);
    mprotect(page, length, PROT_READ | PROT_EXEC);
    return true;
}

static void restore(void) {
    is_watching = false;
    for (int index = 0; index < WATCHED_COUNT; index++)
        if (watched[index].original) write_code(watched[index].original, &watched[index].first_bytes);
}

static void write_jumps(void) {
    is_watching = true;
    for (struct watched_function *function = watched; is_watching && function < watched + WATCHED_COUNT; function++)
        if (function->original && !write_code(function->original, &(struct jump){{0x48, 0xb8}, function->replacement, {0xff, 0xe0}}))
            restore();
}

static void make_way(void) {
    pthread_mutex_lock(&code_lock);
    restore();
    pthread_mutex_unlock(&code_lock);
    on_first_call();
}

void call_unwatched(void (*function)(void)) {
    pthread_mutex_lock(&code_lock);
    if (is_watching) restore(), function(), write_jumps();
    pthread_mutex_unlock(&code_lock);
}

static int forward(int index, void *a, void *b, void *c, void *d) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_way);
    return watched[index].original(a, b, c, d);
}

#define REPLACEMENT(name) static int before_##name(void *a, void *b, void *c, void *d) { return forward(AT_##name, a, b, c, d); }
FIRST_CALLS(REPLACEMENT)

bool watch_for_other_profiler(void *cupti, void (*step_aside)(void)) {
#define ENTRY(function) watched[AT_##function] = (struct watched_function){before_##function, dlsym(cupti, #function)};
    FIRST_CALLS(ENTRY)
    on_first_call = step_aside;
    for (struct watched_function *function = watched; function < watched + WATCHED_COUNT; function++)
        if (function->original) memcpy(&function->first_bytes, function->original, sizeof(struct jump));
    write_jumps();
    return is_watching;
}
#endif
