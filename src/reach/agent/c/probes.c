/* Makes the GPU raise a fault that it is holding back.
 *
 * A driver that waits for a debugger does not report the fault of a warp that has ended. That fault is raised when the next kernel
 * runs on the same multiprocessor, and never if none does. So the agent launches an empty kernel, the probe, on all of them: before
 * the process ends, and after each launch if launches are blocking. */
#include "agent.h"
#include <time.h>

enum { PROBE_BLOCKS = 1024, PROBE_THREADS = 1024, NOT_READY = 600 };

static const char probe_code[] = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry dbgprof_probe() { ret; }\n";
static uint64_t probe;
/* A fork cannot use its parent's driver. */
static long launching_process;

bool is_probe(uint64_t handle) { return handle && handle == probe; }

static bool can_probe(void) { return process.is_driver_told_to_wait && process.load_library && is_armed(); }

/* Returns whether the probe has been launched. The report shows the thread where it came to the agent. */
static bool launch_probe(const struct saved_registers *saved, uint64_t stream) {
    uint64_t library;
    process.probing_thread = SYSTEM_CALL(SYS_gettid);
    process.probing_registers = saved;
    if (!probe && (process.load_library(&library, probe_code, NULL, NULL, 0, NULL, NULL, 0) || process.kernel_of_library(&probe, library, "dbgprof_probe"))) {
        process.load_library = NULL;
        return false;
    }
    return !process.launch_kernel(probe, PROBE_BLOCKS, 1, 1, PROBE_THREADS, 1, 1, 0, stream, NULL, NULL);
}

/* The launch runs on the program's own stack, with only its return address replaced. dbgprof puts that back before it reads the
 * stack. One thread at a time can do this. */
void probe_after_launch(const struct saved_registers *saved, uint64_t stream) {
    launching_process = process.id;
    if (!process.has_blocking_launches) return;
    uint64_t *none = NULL, *slot = return_address_of_function(saved);
    if (!can_probe() || !atomic_compare_exchange_strong(&process.replaced_slot, &none, slot)) {
        process.misses_probes = true;
        return;
    }
    process.probing_thread = SYSTEM_CALL(SYS_gettid);
    process.probing_stream = stream;
    process.replaced_return_address = *slot;
    *slot = (uint64_t)return_from_launch;
}

void on_return_from_launch(const struct saved_registers *saved) {
    const uint64_t stream = process.probing_stream;
    *return_address_of_function(saved) = process.replaced_return_address;
    if (!(int)result_of_call(saved) && !is_captured(stream) && !launch_probe(saved, stream)) process.misses_probes = true;
    process.probing_registers = NULL;
    process.replaced_slot = NULL;
}

/* The probe can be queued behind work that never ends, so the wait for it has a limit. */
void probe_before_end(const struct saved_registers *saved) {
    enum { NAPS = 1000 };
    const struct timespec nap = {0, 1000000};
    if (!can_probe() || launching_process != SYSTEM_CALL(SYS_getpid)) return;
    launching_process = 0;
    if (launch_probe(saved, 0))
        for (int naps = 0; naps < NAPS && !process.has_device_exception && process.query_stream(0) == NOT_READY; naps++)
            SYSTEM_CALL(SYS_nanosleep, &nap);
    process.probing_registers = NULL;
    wait_while_held(saved);
}
