/* A STAND-IN for libcuda. It is not NVIDIA's driver, runs no kernel and proves nothing about a GPU.
 * It loads the library in CUDA_INJECTION64_PATH as that driver does, and tells the stand-in CUPTI of made-up work. */
#include "../../src/gpu/tracer/cupti_abi.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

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

void cuLaunchKernel(const char *name, uint64_t nanoseconds, int shared_bytes) {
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
