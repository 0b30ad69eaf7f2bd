// The numbers and offsets of CUPTI's interface that the tracer uses, so that it builds without a CUDA toolkit. They are the
// same from CUDA 11.8 to 13.5, since later versions only add fields at the end of a record.
// testprogs/tools/layout_check.c compares them with a toolkit's headers.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef int cupti_status;
enum { STATUS_SUCCESS = 0, STATUS_NO_MORE_RECORDS = 12, STATUS_OTHER_SUBSCRIBER = 39 };
enum { FLUSH_FORCED = 1 };
enum { DOMAIN_DRIVER = 1, ALLOCATE_MANAGED = 371, CREATE_POOL = 607, GET_DEFAULT_POOL = 801, GET_POOL = 802 };
// The type of a pool's allocations. CUDA 13 has added this one.
enum { ALLOCATION_IS_MANAGED = 2 };
enum { DOMAIN_RESOURCE = 3, MODULE_LOADED = 6 };
enum { SCOPE_ALL_DEVICES = 2 };

enum record_kind { RECORD_COPY = 1, RECORD_MEMSET = 2, RECORD_KERNEL = 10, RECORD_PEER_COPY = 22, RECORD_UNIFIED_MEMORY = 25 };

enum counter_kind { BYTES_TO_GPU = 1, BYTES_TO_HOST = 2, CPU_FAULT = 3, GPU_FAULT = 4, THRASHING = 5, BYTES_BETWEEN_GPUS = 8 };

// Times are in nanoseconds. Both are zero if the work had not finished when the record was delivered.
struct kernel_record {
    uint8_t before_times[16];
    uint64_t start, end;
    uint8_t before_shared_memory[44];
    int32_t static_shared_bytes, dynamic_shared_bytes;
    uint8_t before_grid[12];
    // The number of the launch among all launches of its context.
    int64_t grid;
    const char *name;
    uint8_t before_graph_node[32];
    uint64_t graph_node;
};

// Copies and memsets begin alike.
struct copy_record {
    uint8_t before_bytes[8];
    uint64_t bytes, start, end;
};

struct unified_memory_record {
    uint32_t kind, counter;
    uint64_t value, start, end;
};

struct counter_setting {
    uint32_t scope, counter, device, is_enabled;
};

struct driver_call {
    uint8_t before_arguments[16];
    const void *arguments;
};

// A pool's properties begin with the type of its allocations.
struct create_pool_arguments {
    void *pool;
    const uint32_t *properties;
};

struct get_pool_arguments {
    void *pool, *location;
    uint32_t type;
};

struct loaded_module {
    uint32_t id;
    size_t size;
    const char *cubin;
};

struct resource_event {
    void *context, *stream;
    const struct loaded_module *module;
};
