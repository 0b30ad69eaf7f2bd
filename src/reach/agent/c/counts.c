/* Gives each process its counts, and stops at the wanted call or launch. Trampolines count calls by themselves. */
#include "agent.h"
#include <errno.h>

static uint64_t events_before_fork[COUNTERS], limits_before_fork[COUNTERS];
/* A fork that gets no shared slot counts here. dbgprof then hears of its count only at the limit. */
static struct counts unshared_counts;

/* The parent may count on before its child has first run. */
void note_counts_before_fork(void) {
    for (int counter = 0; counter < COUNTERS; counter++) {
        events_before_fork[counter] = process.counts->events[counter];
        limits_before_fork[counter] = process.counts->limits[counter];
    }
}

/* Counts are shared with dbgprof so that it still has them after the process has ended. */
static struct counts *claim_counts(void) {
    enum { TRIES = 8 };
    for (int tried = 0; tried < TRIES && process.dbgprof; tried++) {
        struct counts *slot = &process.shared->counts[process.shared->used_count_slots++ % COUNT_SLOTS];
        long owner = slot->owner;
        if (owner && SYSTEM_CALL(SYS_kill, owner, 0) != -ESRCH) continue;
        if (!atomic_compare_exchange_strong(&slot->owner, &owner, process.id)) continue;
        for (int counter = 0; counter < COUNTERS; counter++)
            if (slot->limits[counter] != NO_LIMIT && slot->events[counter] > process.shared->highest_events[counter])
                process.shared->highest_events[counter] = slot->events[counter];
        return slot;
    }
    return &unshared_counts;
}

void take_own_counts(void) {
    struct counts *own = claim_counts();
    for (int counter = 0; counter < COUNTERS; counter++) {
        own->events[counter] = events_before_fork[counter];
        own->limits[counter] = limits_before_fork[counter];
    }
    process.counts = own;
}

/* If dbgprof hands the thread to the debugger, `ask` does not return. */
void stop_at_limit(const struct saved_registers *saved, enum counter counter, uint64_t earlier_events) {
    const uint64_t limit = process.counts->limits[counter];
    if (earlier_events < limit) return;
    if (is_armed()) {
        if (earlier_events == limit) stop_catching_crashes();
        ask(saved, LIMIT_REACHED, earlier_events - limit, 0, 0);
    }
    process.counts->limits[counter] = NO_LIMIT;
}
