// The library that the CUDA driver loads into the traced program. It turns on CUPTI's activity records, and turns them off
// again if the program starts a profiler of its own. It prints nothing, and any failure only ends the trace.
#define _GNU_SOURCE
#include "other_profiler.h"
#include "totals.h"
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
// Calls a function of CUPTI. Each returns a status, and takes integers and pointers only.
#define CUPTI(name, ...) ((cupti_status(*)())function(#name))(__VA_ARGS__)

static const char CUPTI_FILE[] = "libcupti.so.";
// These load CUPTI even if they profile nothing. Their profilers start CUDA first, or subscribe to CUPTI's callbacks.
static const char *const FRAMEWORKS[] = {"/libtorch", "/jaxlib/", "/libtensorflow"};
static const enum record_kind KINDS[] = {RECORD_KERNEL, RECORD_COPY, RECORD_PEER_COPY, RECORD_MEMSET};
static const int WAYS_TO_MANAGED_MEMORY[] = {ALLOCATE_MANAGED, CREATE_POOL, GET_DEFAULT_POOL, GET_POOL};
static const enum counter_kind COUNTERS[] = {BYTES_TO_GPU, BYTES_TO_HOST, CPU_FAULT, GPU_FAULT, THRASHING, BYTES_BETWEEN_GPUS};
enum { FLUSH_PERIOD_MS = 100, SMALLEST_BUFFER = 2 << 10, LARGEST_BUFFER = 1 << 20 };

static void *cupti, *subscriber;
// The process in which the trace is on, or zero. A child of `fork` has none of CUPTI's threads.
static _Atomic pid_t traced_process;
static pthread_mutex_t totals_lock = PTHREAD_MUTEX_INITIALIZER;

static cupti_status missing_function(void) { return -1; }

static void *function(const char *name) {
    void *found = dlsym(cupti, name);
    return found ? found : (void *)missing_function;
}

// CUPTI delivers only full buffers, and a program that is killed loses the rest. So a buffer is sized to fill in about one
// flush period.
static void give_buffer(uint8_t **buffer, size_t *size, size_t *record_limit) {
    static _Atomic size_t last_size = SMALLEST_BUFFER;
    static _Atomic long last_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    size_t wanted = now_ms - atomic_exchange(&last_ms, now_ms) < FLUSH_PERIOD_MS ? last_size * 2 : last_size / 2;
    last_size = wanted = wanted < SMALLEST_BUFFER ? SMALLEST_BUFFER : wanted > LARGEST_BUFFER ? LARGEST_BUFFER : wanted;
    *buffer = malloc(wanted);
    *size = *buffer ? wanted : 0;
    *record_limit = 0;
}

// Returns zero if CUPTI does not tell its time.
static uint64_t clock_at_timeline_start(void) {
    uint64_t cupti_now;
    struct timespec now;
    if (CUPTI(cuptiGetTimestamp, &cupti_now) || clock_gettime(CLOCK_MONOTONIC, &now)) return 0;
    return cupti_now - (now.tv_sec * 1000000000ull + now.tv_nsec - totals->timeline_start);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid_bytes) {
    cupti_status (*next_record)(uint8_t *, size_t, void **) = function("cuptiActivityGetNextRecord");
    const uint64_t clock_at_start = clock_at_timeline_start();
    size_t dropped = 0;
    cupti_status status = STATUS_NO_MORE_RECORDS;
    for (void *record = NULL; valid_bytes && (status = next_record(buffer, valid_bytes, &record)) == STATUS_SUCCESS;) {
        pthread_mutex_lock(&totals_lock);
        add_record(record, clock_at_start);
        pthread_mutex_unlock(&totals_lock);
    }
    if (status != STATUS_NO_MORE_RECORDS) totals->unread_records++;
    CUPTI(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
    totals->dropped_records += dropped;
    free(buffer);
}

// The driver follows page faults in the kernel for these counters, so they stay off until the program asks for managed memory.
static void trace_unified_memory(void) {
    struct counter_setting settings[COUNT(COUNTERS)];
    for (size_t index = 0; index < COUNT(COUNTERS); index++)
        settings[index] = (struct counter_setting){SCOPE_ALL_DEVICES, COUNTERS[index], 0, true};
    if (!CUPTI(cuptiActivityConfigureUnifiedMemoryCounter, settings, (uint32_t)COUNT(settings)) &&
        !CUPTI(cuptiActivityEnable, RECORD_UNIFIED_MEMORY))
        totals->sees_unified_memory = true;
}

static bool asks_for_managed_memory(uint32_t event, const struct driver_call *call) {
    if (event == CREATE_POOL) {
        const uint32_t *properties = ((const struct create_pool_arguments *)call->arguments)->properties;
        return properties && *properties == ALLOCATION_IS_MANAGED;
    }
    if (event == GET_DEFAULT_POOL || event == GET_POOL)
        return ((const struct get_pool_arguments *)call->arguments)->type == ALLOCATION_IS_MANAGED;
    return event == ALLOCATE_MANAGED;
}

static void on_event(void *unused, uint32_t domain, uint32_t event, const void *data) {
    const struct resource_event *details = data;
    if (traced_process != getpid()) return;
    if (domain == DOMAIN_DRIVER && asks_for_managed_memory(event, data)) {
        static atomic_flag was_tried = ATOMIC_FLAG_INIT;
        totals->uses_managed_memory = true;
        if (!atomic_flag_test_and_set(&was_tried)) call_unwatched(trace_unified_memory);
    } else if (domain == DOMAIN_RESOURCE && event == MODULE_LOADED && details->module) {
        pthread_mutex_lock(&totals_lock);
        note_debug_kernels(details->module);
        pthread_mutex_unlock(&totals_lock);
    }
}

static void turn_off(void) {
    for (size_t index = 0; index < COUNT(KINDS); index++) CUPTI(cuptiActivityDisable, KINDS[index]);
    CUPTI(cuptiActivityDisable, RECORD_UNIFIED_MEMORY);
    CUPTI(cuptiActivityFlushAll, FLUSH_FORCED);
    CUPTI(cuptiActivityFlushPeriod, 0);
    CUPTI(cuptiUnsubscribe, subscriber);
}

static void step_aside(void) {
    if (atomic_exchange(&traced_process, 0) != getpid()) return;
    totals->obstacle = OTHER_PROFILER;
    turn_off();
}

static void finish(void) {
    if (traced_process != getpid()) return;
    if (!CUPTI(cuptiActivityFlushAll, FLUSH_FORCED)) totals->finished_processes++;
}

struct loaded_libraries {
    const char *cupti;
    bool has_framework;
};

static int note_library(struct dl_phdr_info *library, size_t size, void *result) {
    struct loaded_libraries *loaded = result;
    if (strstr(library->dlpi_name, CUPTI_FILE)) loaded->cupti = library->dlpi_name;
    for (size_t index = 0; index < COUNT(FRAMEWORKS); index++)
        if (strstr(library->dlpi_name, FRAMEWORKS[index])) loaded->has_framework = true;
    return 0;
}

// The driver supports no CUPTI of a later major version than its own.
static void *open_installed_cupti(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), *library = NULL;
    int (*get_version)(int *) = driver ? dlsym(driver, "cuDriverGetVersion") : NULL, version = 0;
    if (!get_version || get_version(&version)) return NULL;
    char *paths = strdup(getenv("DBGPROF_CUPTI_FILES") ?: ""), *rest = paths, *path;
    while (!library && (path = strsep(&rest, "\n"))) {
        const char *name = strstr(path, CUPTI_FILE);
        if (name && atoi(name + strlen(CUPTI_FILE)) <= version / 1000) library = dlopen(path, RTLD_LAZY);
    }
    free(paths);
    return library;
}

// Two copies of CUPTI cannot work in one process, so the program's own comes first. CUPTI cannot say whether it has a client
// for activity records, so a program that has loaded it counts as one.
static enum obstacle start(void) {
    struct loaded_libraries loaded = {0};
    dl_iterate_phdr(note_library, &loaded);
    if (loaded.cupti && !loaded.has_framework) return OTHER_PROFILER;
    if (!(cupti = loaded.cupti ? dlopen(loaded.cupti, RTLD_LAZY | RTLD_NOLOAD) : open_installed_cupti())) return NO_CUPTI;
    cupti_status status = CUPTI(cuptiSubscribe, &subscriber, on_event, NULL);
    if (status == STATUS_OTHER_SUBSCRIBER) return OTHER_PROFILER;
    if (!status) status = CUPTI(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
    for (size_t index = 0; index < COUNT(KINDS) && !status; index++) status = CUPTI(cuptiActivityEnable, KINDS[index]);
    if (status || !watch_for_other_profiler(cupti, step_aside)) {
        turn_off();
        totals->cupti_status = status;
        return status ? CUPTI_REFUSED : CANNOT_WATCH_CUPTI;
    }
    traced_process = getpid();
    // An older CUPTI refuses the calls that it does not know.
    for (size_t index = 0; index < COUNT(WAYS_TO_MANAGED_MEMORY); index++)
        CUPTI(cuptiEnableCallback, true, subscriber, DOMAIN_DRIVER, WAYS_TO_MANAGED_MEMORY[index]);
    CUPTI(cuptiEnableCallback, true, subscriber, DOMAIN_RESOURCE, MODULE_LOADED);
    CUPTI(cuptiActivityFlushPeriod, FLUSH_PERIOD_MS);
    atexit(finish);
    totals->started_processes++;
    return 0;
}

static struct totals *map_totals(void) {
    int file = open(getenv("DBGPROF_GPU_TOTALS") ?: "", O_RDWR | O_CLOEXEC);
    if (file < 0) return NULL;
    bool has_right_size = lseek(file, 0, SEEK_END) == sizeof *totals;
    void *memory = has_right_size ? mmap(NULL, sizeof *totals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

// The driver calls this once, in `cuInit`.
__attribute__((visibility("default"))) int InitializeInjection(void) {
    int saved_errno = errno;
    if (!totals && (totals = map_totals())) {
        enum obstacle obstacle = start();
        if (obstacle) totals->obstacle = obstacle;
    }
    errno = saved_errno;
    return 1;
}
