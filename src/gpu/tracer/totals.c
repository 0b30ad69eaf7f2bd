// Adds each of CUPTI's records to the totals as it arrives, so that memory does not grow with the run.
#include "totals.h"
#include <elf.h>
#include <string.h>

// dbgprof cuts a longer name anyway.
enum { LONGEST_NAME = 16384, SLOT_COUNT = 1 << 17 };

struct totals *totals;

// What this process knows of a kernel. The name's hash stands for the name.
static struct kernel_slot {
    uint64_t hash;
    struct kernel_totals *sums;
    bool is_debug_build;
} slots[SLOT_COUNT];
static size_t used_slots;

// Returns NULL for a new name once half the slots are in use.
static struct kernel_slot *slot_of(const char *name, size_t length) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t at = 0; at < length; at++) hash = (hash ^ (uint8_t)name[at]) * 0x100000001b3;
    hash |= 1ull << 63;
    size_t index = hash % SLOT_COUNT;
    while (slots[index].hash && slots[index].hash != hash) index = (index + 1) % SLOT_COUNT;
    if (!slots[index].hash) {
        if (used_slots == SLOT_COUNT / 2) return NULL;
        used_slots++;
        slots[index].hash = hash;
    }
    return &slots[index];
}

static struct kernel_totals *new_kernel(const char *name, size_t length) {
    uint64_t offset = (totals->name_bytes += length) - length;
    uint64_t index = offset + length <= NAME_BYTES_LIMIT ? totals->kernel_count++ : KERNEL_LIMIT;
    if (index >= KERNEL_LIMIT) return &totals->other_kernels;
    memcpy(totals->names + offset, name, length);
    totals->kernels[index].name_offset = offset;
    totals->kernels[index].name_length = length;
    return &totals->kernels[index];
}

static uint64_t duration(uint64_t start, uint64_t end) { return start && end > start ? end - start : 0; }

// Returns the number of the launch among all of this process, counted from one. The records of several threads can come out of
// order, and each context numbers its grids by itself. Either count can therefore be too low, and the higher one is taken.
static uint64_t number_of_launch(const struct kernel_record *record) {
    static int64_t records;
    records++;
    return record->grid > records ? record->grid : records;
}

static void add_to_timeline(const struct kernel_record *record, size_t index, uint64_t clock_at_start) {
    if (!clock_at_start || record->start < clock_at_start) return;
    uint64_t step = (record->start - clock_at_start + TIMELINE_STEP - 1) / TIMELINE_STEP;
    for (; step < TIMELINE_LIMIT && clock_at_start + step * TIMELINE_STEP < record->end; step++) {
        totals->timeline[step] = index + 1;
        if (step >= totals->timeline_length) totals->timeline_length = step + 1;
    }
}

static void add_kernel(const struct kernel_record *record, uint64_t clock_at_start) {
    const uint64_t number = number_of_launch(record);
    size_t length = record->name ? strnlen(record->name, LONGEST_NAME) : 0;
    struct kernel_slot *slot = length ? slot_of(record->name, length) : NULL;
    if (slot && !slot->sums) slot->sums = new_kernel(record->name, length);
    struct kernel_totals *sums = slot ? slot->sums : &totals->other_kernels;
    if (!sums->first_launch || number < sums->first_launch) sums->first_launch = number;
    sums->launches++;
    sums->time += duration(record->start, record->end);
    if (!record->start) totals->untimed_launches++;
    if (record->graph_node) sums->launches_by_graphs++;
    if (record->static_shared_bytes || record->dynamic_shared_bytes) sums->uses_shared_memory = true;
    if (slot && slot->is_debug_build) sums->is_debug_build = true;
    if (sums != &totals->other_kernels) add_to_timeline(record, sums - totals->kernels, clock_at_start);
}

// The times that faults have covered, sorted and apart from each other. Of more than the limit, the earlier half is forgotten.
enum { INTERVAL_LIMIT = 1 << 16 };
static struct interval { uint64_t start, end; } covered[INTERVAL_LIMIT];
static size_t covered_count;

// Faults overlap, and their records come in any order, so only time that no other fault has covered is added.
static void add_fault_time(uint64_t start, uint64_t end) {
    if (!duration(start, end)) return;
    if (covered_count == INTERVAL_LIMIT) {
        covered_count /= 2;
        memcpy(covered, covered + covered_count, covered_count * sizeof *covered);
    }
    size_t after = covered_count;
    while (after && covered[after - 1].start > end) after--;
    size_t first = after;
    uint64_t known = 0;
    for (; first && covered[first - 1].end >= start; first--) {
        const struct interval joined = covered[first - 1];
        known += joined.end - joined.start;
        if (joined.start < start) start = joined.start;
        if (joined.end > end) end = joined.end;
    }
    memmove(covered + first + 1, covered + after, (covered_count - after) * sizeof *covered);
    covered_count += first + 1 - after;
    covered[first] = (struct interval){start, end};
    totals->fault_time += end - start - known;
}

static void add_unified_memory(const struct unified_memory_record *record) {
    switch (record->counter) {
    case BYTES_TO_GPU: totals->bytes_to_gpu += record->value; break;
    case BYTES_TO_HOST: totals->bytes_to_host += record->value; break;
    case BYTES_BETWEEN_GPUS: totals->bytes_between_gpus += record->value; break;
    // The value of these two is an address or a size, and not a count.
    case CPU_FAULT: totals->cpu_faults++; break;
    case THRASHING: totals->thrashings++; break;
    case GPU_FAULT:
        totals->gpu_faults += record->value;
        add_fault_time(record->start, record->end);
    }
}

void add_record(const void *record, uint64_t clock_at_start) {
    const struct copy_record *copy = record;
    switch (*(const uint32_t *)record) {
    case RECORD_KERNEL: add_kernel(record, clock_at_start); break;
    case RECORD_UNIFIED_MEMORY: add_unified_memory(record); break;
    case RECORD_COPY:
    case RECORD_PEER_COPY:
    case RECORD_MEMSET:
        totals->copies++;
        totals->copied_bytes += copy->bytes;
        totals->copy_time += duration(copy->start, copy->end);
        if (!copy->start) totals->untimed_copies++;
        break;
    default: totals->unread_records++;
    }
}

// Returns NULL past the last section, and for anything that lies outside the cubin.
static const char *section_name(const struct loaded_module *module, size_t index) {
    Elf64_Ehdr file;
    Elf64_Shdr section, names;
    if (module->size < sizeof file || memcmp(module->cubin, ELFMAG, SELFMAG)) return NULL;
    memcpy(&file, module->cubin, sizeof file);
    size_t room = file.e_shoff < module->size ? (module->size - file.e_shoff) / sizeof section : 0;
    if (index >= file.e_shnum || index >= room || file.e_shstrndx >= room) return NULL;
    memcpy(&section, module->cubin + file.e_shoff + index * sizeof section, sizeof section);
    memcpy(&names, module->cubin + file.e_shoff + file.e_shstrndx * sizeof section, sizeof section);
    size_t offset = names.sh_offset + section.sh_name;
    return offset < module->size && memchr(module->cubin + offset, 0, module->size - offset) ? module->cubin + offset : NULL;
}

// Only -G records which register holds each variable, and only a kernel has a constant bank for its parameters.
void note_debug_kernels(const struct loaded_module *module) {
    static const char DEBUG_SECTION[] = ".nv_debug_info_reg_sass", KERNEL_PREFIX[] = ".nv.constant0.";
    const char *name;
    size_t index = 0;
    while ((name = section_name(module, index)) && strcmp(name, DEBUG_SECTION)) index++;
    if (!name) return;
    for (index = 0; (name = section_name(module, index)); index++) {
        if (strncmp(name, KERNEL_PREFIX, strlen(KERNEL_PREFIX))) continue;
        name += strlen(KERNEL_PREFIX);
        struct kernel_slot *slot = slot_of(name, strnlen(name, LONGEST_NAME));
        if (slot) slot->is_debug_build = true;
    }
}
