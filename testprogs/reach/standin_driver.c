/* A STAND-IN for libcuda. It is not NVIDIA's driver, runs no kernel and proves nothing about a GPU.
 * Its handles are laid out as that driver's, and it prints that driver's message for a device exception. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* With -DNAMES_KERNELS it answers for a kernel's name, and its handles have another layout. */
#ifdef NAMES_KERNELS
static struct handle { long tag, unused; const char *symbol; } handles[2];
int cuFuncGetName(const char **symbol, struct handle *kernel) { return *symbol = kernel->symbol, 0; }
int cuKernelGetName(const char **symbol, void *kernel) { return 400; }
#else
static struct handle { long tag; const char *symbol; } handles[2];
#endif
static int loaded, waits;

void cuInit(void) { waits = getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") != NULL; }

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
