// The sums that all traced processes of a run add to, in memory that they share with dbgprof.
// src/gpu/totals.rs reads the same layout. Times are in nanoseconds.
#pragma once
#include "cupti_abi.h"
#include <stdbool.h>

enum { KERNEL_LIMIT = 16384, NAME_BYTES_LIMIT = 8 << 20 };
// The timeline has room for 70 minutes. Only the pages that are written take memory.
enum { TIMELINE_STEP = 1000000, TIMELINE_LIMIT = 4 << 20 };

typedef _Atomic uint64_t counter;

enum obstacle { NO_CUPTI = 1, OTHER_PROFILER, CUPTI_REFUSED, CANNOT_WATCH_CUPTI };

struct kernel_totals {
    counter launches, launches_by_graphs, time, uses_shared_memory, is_debug_build, first_launch, name_offset, name_length;
};

struct totals {
    counter started_processes, finished_processes, obstacle, cupti_status, dropped_records;
    counter untimed_launches, untimed_copies, unread_records;
    counter copies, copied_bytes, copy_time;
    counter uses_managed_memory, sees_unified_memory;
    counter gpu_faults, cpu_faults, fault_time, bytes_to_gpu, bytes_to_host, bytes_between_gpus, thrashings;
    counter kernel_count, name_bytes;
    // dbgprof sets the start, by CLOCK_MONOTONIC. The length counts steps.
    counter timeline_start, timeline_length;
    // The kernels that find no room in the table or for their name.
    struct kernel_totals other_kernels;
    struct kernel_totals kernels[KERNEL_LIMIT];
    char names[NAME_BYTES_LIMIT];
    // For each step, one more than the index of a kernel that ran at that moment, or zero.
    _Atomic uint16_t timeline[TIMELINE_LIMIT];
};

extern struct totals *totals;

// The callers of these two hold one lock. `clock_at_start` is what CUPTI's clock showed at the timeline's start, or zero if that
// is not known.
void add_record(const void *record, uint64_t clock_at_start);
void note_debug_kernels(const struct loaded_module *module);
