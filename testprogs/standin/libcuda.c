/* A STAND-IN for libcuda. It is not NVIDIA's driver, runs no kernel and proves nothing about a GPU.
 * The demo and the tests use it. It imitates three things: launches that churn the heap, handles and device exceptions, and the
 * injection of a profiler. */
#include "../../src/gpu/tracer/cupti_abi.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Launches that churn the heap.
 *
 * They have the shape of a stack that was reported from cuda-gdb 11.3: each goes through eleven nameless frames to `free`, and on
 * to `malloc_consolidate`. They churn ten times as much under a debugger. As with that driver, the runtime enters through a
 * table, so no export is on the stack. */

enum { SMALL_BLOCKS = 128, SMALL = 48, LARGE = 70000, ROUNDS_ALONE = 1, ROUNDS_DEBUGGED = 10 };

static int rounds;

/* Freeing a large block makes glibc merge the small ones that were freed before it. */
static void churn(void) {
    void *small[SMALL_BLOCKS];
    for (int round = 0; round < rounds; round++) {
        void *large = malloc(LARGE);
        for (int i = 0; i < SMALL_BLOCKS; i++) small[i] = malloc(SMALL);
        for (int i = 0; i < SMALL_BLOCKS; i++) free(small[i]);
        free(large);
    }
}

/* Half of the real driver's functions are unwound by their frame pointer. */
#define WITH_FRAME_POINTER(name, next) \
    static void name(void) { void *volatile frame = __builtin_frame_address(0); (void)frame; next(); }
#define PLAIN(name, next) static void name(void) { next(); }

PLAIN(level10, churn)
WITH_FRAME_POINTER(level9, level10)
PLAIN(level8, level9)
WITH_FRAME_POINTER(level7, level8)
PLAIN(level6, level7)
WITH_FRAME_POINTER(level5, level6)
PLAIN(level4, level5)
WITH_FRAME_POINTER(level3, level4)
PLAIN(level2, level3)
WITH_FRAME_POINTER(launch, level2)

static int tracer(void) {
    char line[256];
    int pid = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status) && sscanf(line, "TracerPid: %d", &pid) != 1) {}
    if (status) fclose(status);
    return pid;
}

/* A sampler is the tracer for moments, and a debugger all the time. */
static int is_debugged(void) {
    for (int look = 0; look < 5; look++) {
        if (!tracer()) return 0;
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    return 1;
}

void (*cuGetExportTable(void))(void) {
    rounds = is_debugged() ? ROUNDS_DEBUGGED : ROUNDS_ALONE;
    return launch;
}

/* Handles, graphs and device exceptions. The layout of a handle and the message at an exception are those of NVIDIA's driver. */

/* With -DNAMES_KERNELS it answers for a kernel's name, and its handles have another layout. */
#ifdef NAMES_KERNELS
static struct handle { long tag, unused; const char *symbol; } handles[2];
int cuFuncGetName(const char **symbol, struct handle *kernel) { return *symbol = kernel->symbol, 0; }
int cuKernelGetName(const char **symbol, void *kernel) { return 400; }
#else
static struct handle { long tag; const char *symbol; } handles[2];
#endif
static int loaded, waits;

void *cuModuleGetFunction(const char *symbol) {
    handles[loaded] = (struct handle){.tag = 1, .symbol = symbol};
    return &handles[loaded++];
}

void cuModuleUnload(void) { loaded = 0; }

void raise_device_exception(void);

static char probe;
static int has_unraised_fault;
int cuLibraryLoadData(void **library) { return 0; }
int cuLibraryGetKernel(void **kernel) { return *kernel = &probe, 0; }
int cuStreamQuery(void *stream) { return 0; }

/* The launch of the turn that this variable names faults. As on a GPU, that is raised only inside a later launch. */
int cuLaunchKernel(void *kernel, long turn) {
    const char *failing = getenv("STANDIN_FAILING_TURN");
    if (has_unraised_fault) raise_device_exception();
    has_unraised_fault = failing && atol(failing) == turn && kernel != &probe;
    return !kernel || !turn;
}

int cuLaunchKernelEx(void *configuration, void *kernel, long turn) { return !configuration || !kernel || !turn; }

/* A graph is a list of kernels that ends with null, and each kernel is its own node. */
int cuGraphInstantiateWithFlags(void **replay, void **graph) { return *replay = graph, 0; }
int cuGraphLaunch(void *replay, long turn) { return !replay || !turn; }
int cuGraphNodeGetType(void *node, int *type) { return *type = 0; }
int cuGraphKernelNodeGetParams_v2(void *node, void **parameters) { return *parameters = node, 0; }
int cuGraphChildGraphNodeGetGraph(void *node, void **graph) { return 1; }

int cuGraphGetNodes(void **graph, void **nodes, size_t *count) {
    for (*count = 0; graph[*count]; ++*count)
        if (nodes) nodes[*count] = graph[*count];
    return 0;
}

void raise_device_exception(void) {
    if (!waits) exit(3);
    char message[256];
    const int length = sprintf(message, "a-host-with-a-long-name: The application encountered a device error and "
        "CUDA_DEVICE_WAITS_ON_EXCEPTION is set. You can now attach a debugger to the application (PID %d) for inspection.\n", getpid());
    if (write(2, message, 128) < 0 || write(2, message + 128, length - 128) < 0) exit(4);
    for (;;) pause();
}

/* The injection of a profiler. The library in CUDA_INJECTION64_PATH is loaded, and the stand-in CUPTI is told of made-up work. */

static void (*record)(uint32_t, const void *, size_t);
static void (*event)(uint32_t, uint32_t, const void *);
/* The GPU's clock, and how far the host has waited for it, in nanoseconds. */
static uint64_t gpu_time = 1, awaited = 1;

static void catch_up_with_the_host(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    gpu_time = awaited = now.tv_sec * 1000000000ull + now.tv_nsec;
}

int cuDriverGetVersion(int *version) { return *version = getenv("STAND_IN_IS_OLD") ? 1000 : 13000, 0; }

void cuInit(void) {
    waits = getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") != NULL;
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *injected = path ? dlopen(path, RTLD_NOW) : NULL;
    if (injected) ((int (*)(void))dlsym(injected, "InitializeInjection"))();
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
    if (cupti) record = dlsym(cupti, "standin_record"), event = dlsym(cupti, "standin_event");
    catch_up_with_the_host();
}

void cuModuleLoadData(const char *cubin, size_t size) {
    if (event) event(DOMAIN_RESOURCE, MODULE_LOADED, &(struct resource_event){.module = &(struct loaded_module){1, size, cubin}});
}

void cuMemAllocManaged(void) {
    if (event) event(DOMAIN_DRIVER, ALLOCATE_MANAGED, NULL);
}

void cuMemPoolCreate(uint32_t type) {
    const struct create_pool_arguments arguments = {NULL, &type};
    if (event) event(DOMAIN_DRIVER, CREATE_POOL, &(struct driver_call){.arguments = &arguments});
}

void deliver_odd_records(void) {
    enum { UNKNOWN_KIND = 200 };
    const struct kernel_record untimed = {.name = "plain"};
    if (!record) return;
    record(RECORD_KERNEL, &untimed, sizeof untimed);
    record(RECORD_COPY, &untimed, sizeof untimed);
    record(UNKNOWN_KIND, &untimed, sizeof untimed);
}

void queue_kernel(const char *name, uint64_t nanoseconds, int shared_bytes) {
    const struct kernel_record kernel = {.start = gpu_time, .end = gpu_time + nanoseconds, .dynamic_shared_bytes = shared_bytes, .name = name};
    gpu_time = kernel.end;
    if (record) record(RECORD_KERNEL, &kernel, sizeof kernel);
}

void cuMemcpyAsync(uint64_t bytes, uint64_t nanoseconds) {
    const struct copy_record copy = {.bytes = bytes, .start = gpu_time, .end = gpu_time + nanoseconds};
    gpu_time = copy.end;
    if (record) record(RECORD_COPY, &copy, sizeof copy);
}

/* The times count from the start of the next kernel. */
void count_unified_memory(uint32_t counter, uint64_t value, uint64_t start, uint64_t end) {
    const struct unified_memory_record counted = {.counter = counter, .value = value, .start = gpu_time + start, .end = gpu_time + end};
    if (record) record(RECORD_UNIFIED_MEMORY, &counted, sizeof counted);
}

void cuCtxSynchronize(void) {
    const uint64_t left = gpu_time - awaited;
    nanosleep(&(struct timespec){left / 1000000000, left % 1000000000}, NULL);
    catch_up_with_the_host();
}
