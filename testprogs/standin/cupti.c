/* A STAND-IN for CUPTI. It is not NVIDIA's library and proves nothing about a GPU.
 * It follows CUPTI's documentation: it has one subscriber, delivers only the kinds of record that are enabled, and fills
 * the client's buffers. layout_check.c compares the records' layout with NVIDIA's headers. */
#include "../../src/gpu/tracer/cupti_abi.h"
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RECORD_BYTES = 160, STATUS_NOT_SUPPORTED = 27 };

typedef void callback(void *, uint32_t, uint32_t, const void *);
typedef void buffer_request(uint8_t **, size_t *, size_t *);
typedef void buffer_delivery(void *, uint32_t, uint8_t *, size_t, size_t);

static callback *subscriber;
static buffer_request *request;
static buffer_delivery *deliver;
static uint64_t enabled_kinds, enabled_counters;
static uint8_t *buffer;
static size_t size, used;

int cuptiSubscribe(void **handle, callback *function, void *data) {
    if (subscriber) return STATUS_OTHER_SUBSCRIBER;
    *handle = subscriber = function;
    return STATUS_SUCCESS;
}

int cuptiUnsubscribe(void *handle) { return subscriber = NULL, STATUS_SUCCESS; }
int cuptiEnableCallback(uint32_t is_enabled, void *handle, int domain, int event) { return STATUS_SUCCESS; }
int cuptiActivityEnable(int kind) { return enabled_kinds |= 1ull << kind, STATUS_SUCCESS; }
int cuptiActivityDisable(int kind) { return enabled_kinds &= ~(1ull << kind), STATUS_SUCCESS; }
int cuptiActivityFlushPeriod(uint32_t milliseconds) { return STATUS_SUCCESS; }
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped) { return *dropped = 0, STATUS_SUCCESS; }

int cuptiGetTimestamp(uint64_t *nanoseconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *nanoseconds = now.tv_sec * 1000000000ull + now.tv_nsec;
    return STATUS_SUCCESS;
}

int cuptiActivityRegisterCallbacks(buffer_request *on_request, buffer_delivery *on_delivery) {
    request = on_request, deliver = on_delivery;
    return STATUS_SUCCESS;
}

int cuptiActivityConfigureUnifiedMemoryCounter(const struct counter_setting *settings, uint32_t count) {
    if (getenv("STAND_IN_HAS_NO_COUNTERS")) return STATUS_NOT_SUPPORTED;
    while (count--) enabled_counters |= (uint64_t)settings[count].is_enabled << settings[count].counter;
    return STATUS_SUCCESS;
}

int cuptiActivityFlushAll(uint32_t flags) {
    if (buffer) deliver(NULL, 0, buffer, size, used);
    buffer = NULL, size = used = 0;
    return STATUS_SUCCESS;
}

int cuptiActivityGetNextRecord(uint8_t *records, size_t valid_bytes, uint8_t **record) {
    *record = *record ? *record + RECORD_BYTES : records;
    return *record < records + valid_bytes ? STATUS_SUCCESS : STATUS_NO_MORE_RECORDS;
}

/* The stand-in driver calls these two. */

void standin_event(uint32_t domain, uint32_t event, const void *details) {
    if (subscriber) subscriber(NULL, domain, event, details);
}

void standin_record(uint32_t kind, const void *record, size_t bytes) {
    const struct unified_memory_record *counted = record;
    /* A later CUPTI may deliver a kind that the client has never heard of. */
    if ((kind < 64 && !(enabled_kinds >> kind & 1)) || (kind == RECORD_UNIFIED_MEMORY && !(enabled_counters >> counted->counter & 1))) return;
    if (used + RECORD_BYTES > size) cuptiActivityFlushAll(0), request(&buffer, &size, &(size_t){0});
    memcpy(buffer + used, record, bytes);
    memcpy(buffer + used, &kind, sizeof kind);
    used += RECORD_BYTES;
}
