/* Gives work to the STAND-IN driver and CUPTI beside this file. Each argument is one step, and they run in order. */
#include "../../src/gpu/tracer/cupti_abi.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void cuInit(void), cuMemAllocManaged(void), cuCtxSynchronize(void), cuModuleLoadData(const char *, size_t);
void queue_kernel(const char *name, uint64_t nanoseconds, int shared_bytes), cuMemcpyAsync(uint64_t bytes, uint64_t nanoseconds);
void cuMemPoolCreate(uint32_t type), deliver_odd_records(void);
void count_unified_memory(uint32_t counter, uint64_t value, uint64_t start, uint64_t end);

enum { MILLISECOND = 1000000, PAGE = 4096, AN_ADDRESS = 0x7f000000 };

/* With these sections the program's own file passes for a cubin whose kernel `slow` was built with -G. */
__attribute__((used, section(".nv_debug_info_reg_sass"))) static const char registers = 1;
__attribute__((used, section(".nv.constant0._Z4slowv"))) static const char parameters = 1;

static void launch_two_kernels(void) {
    for (int turn = 0; turn < 1000; turn++) queue_kernel("_ZN4tide4fluxILi3EEEvPf", 3000, 0), queue_kernel("plain", 1000, 64);
    cuMemcpyAsync(PAGE, 500);
}

static void launch_many_kernels(void) {
    static char names[20000][8];
    for (int index = 0; index < 20000; index++) sprintf(names[index], "k%d", index), queue_kernel(names[index], 10, 0);
}

static void wait_for_debug_build(void) {
    const int file = open("/proc/self/exe", O_RDONLY);
    const size_t size = lseek(file, 0, SEEK_END);
    cuModuleLoadData(mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0), size);
    queue_kernel("_Z4slowv", 900 * MILLISECOND, 0), queue_kernel("_Z5quickv", 100 * MILLISECOND, 0);
    cuCtxSynchronize();
}

__attribute__((noinline)) static void wait_for_first(void) {
    queue_kernel("first", 600 * MILLISECOND, 0);
    cuCtxSynchronize();
    __asm__ volatile("");
}

static void wait_for_two_kernels_in_turn(void) {
    wait_for_first();
    queue_kernel("second", 400 * MILLISECOND, 0);
    cuCtxSynchronize();
    __asm__ volatile("");
}

/* Each kernel takes 100 ms. Its three batches of faults come out of order, take 125 ms in sum, and cover 80 ms. */
static void wait_for_page_faults(void) {
    cuMemAllocManaged();
    for (int turn = 0; turn < 10; turn++) {
        count_unified_memory(GPU_FAULT, 4, 55 * MILLISECOND, 80 * MILLISECOND);
        count_unified_memory(GPU_FAULT, 1, 10 * MILLISECOND, 50 * MILLISECOND);
        count_unified_memory(GPU_FAULT, 2, 0, 60 * MILLISECOND);
        count_unified_memory(BYTES_TO_GPU, 3 * PAGE, 0, MILLISECOND);
        count_unified_memory(BYTES_TO_HOST, PAGE, 0, MILLISECOND);
        count_unified_memory(CPU_FAULT, AN_ADDRESS, 0, 0);
        count_unified_memory(THRASHING, PAGE, 0, 0);
        queue_kernel("sweep", 100 * MILLISECOND, 0);
    }
    cuCtxSynchronize();
}

static void create_pinned_pool(void) { cuMemPoolCreate(1); }
static void create_managed_pool(void) { cuMemPoolCreate(ALLOCATION_IS_MANAGED); }

static void ignore_event(void) {}

static void start_own_profiler(void) {
    int (*subscribe)(void **, void (*)(void), void *) = dlsym(dlopen("libcupti.so.13", RTLD_LAZY), "cuptiSubscribe");
    printf("the program's profiler got status %d\n", subscribe(&(void *){0}, ignore_event, NULL));
}

static size_t own_record_bytes;
static void give_own_buffer(uint8_t **buffer, size_t *size, size_t *limit) { *buffer = malloc(*size = 1 << 20); }
static void take_own_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) { own_record_bytes += valid; }

/* A profiler may enable its records before it registers its buffers. */
static void profile_own_kernel(void) {
    void *cupti = dlopen("libcupti.so.13", RTLD_LAZY);
    ((int (*)(int))dlsym(cupti, "cuptiActivityEnable"))(RECORD_KERNEL);
    ((int (*)(void *, void *))dlsym(cupti, "cuptiActivityRegisterCallbacks"))(give_own_buffer, take_own_buffer);
    queue_kernel("own", 1000, 0);
    ((int (*)(int))dlsym(cupti, "cuptiActivityFlushAll"))(FLUSH_FORCED);
    printf("the program's profiler got %s\n", own_record_bytes ? "its record" : "nothing");
}

static void fork_child_that_exits(void) {
    if (!fork()) exit(0);
    wait(NULL);
}

static void exit_without_handlers(void) { _exit(0); }

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {
        {"init", cuInit}, {"two", launch_two_kernels}, {"many", launch_many_kernels}, {"debug", wait_for_debug_build},
        {"faults", wait_for_page_faults}, {"profile", start_own_profiler}, {"records", profile_own_kernel},
        {"fork", fork_child_that_exits}, {"_exit", exit_without_handlers}, {"turns", wait_for_two_kernels_in_turn},
        {"odd", deliver_odd_records}, {"pinned-pool", create_pinned_pool}, {"managed-pool", create_managed_pool},
    };
    for (char **word = argv + 1; *word; word++)
        for (size_t index = 0; index < sizeof steps / sizeof *steps; index++)
            if (!strcmp(*word, steps[index].name)) steps[index].run();
    puts("finished");
}
