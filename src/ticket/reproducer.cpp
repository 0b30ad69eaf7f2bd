// Made by dbgprof to show {{ finding }} under {{ debugger }}: {{ event.events() }}.
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

using Clock = std::chrono::steady_clock;

const long EVENTS = {{ workload.events }};
const long REPEATS = {{ workload.repeats(*event) }};
const long GAP_NS = {{ gap_ns }};
volatile long counter;
{%- if event == ReproducerEvent::SoftwareWatchpoint %}
volatile long unchanged;
{%- endif %}
{% if event == ReproducerEvent::Launch || event.is_backend_call() %}
__global__ void empty() {}
{% endif %}
{%- if event.is_backend_call() || event == ReproducerEvent::DeviceStep %}
static long *cells;
{% endif %}
{%- if let ReproducerEvent::DeviceBreakpoint(_) = event %}
// The warps of each launch.
const int SIZE = {{ workload.size }};
__device__ int sink;

__global__ void visited(int value) {
    sink = value;
}
{% endif %}
{%- if event == ReproducerEvent::HostStepOverCalls %}
void called() {}
{% endif %}
{%- if event.is_step() %}
// Each line is for one `next`.
{% if event.stops_in_kernel() %}__global__ {% endif %}void stepped(volatile long *sum) {
{%- for size in workload.line_sizes() %}
{%- if event == ReproducerEvent::HostStepOverCalls %}
    for (long turn = 0; turn < {{ size }}; turn++) called();
{%- else %}
    {% if size > 0 %}for (long turn = 1; turn < {{ size }}; turn++) {% endif %}*sum = 1;
{%- endif %}
{%- endfor %}
}
{% endif %}
{%- if has_context %}
static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}
{% endif %}
static void work() {
    const auto until = Clock::now() + std::chrono::nanoseconds(GAP_NS);
    while (Clock::now() < until) {}
}

void event() {
    {{ event.statement() }}
}

void repeat() {
    for (long index = 0; index < REPEATS; index++) {
        event();
        if (GAP_NS) work();
    }
}

int main() {
{%- if has_context %}
    check(cudaFree(nullptr));
{%- endif %}
{%- if event.is_backend_call() || event == ReproducerEvent::DeviceStep %}
    check(cudaMalloc(&cells, 2048 * sizeof *cells));
{%- endif %}
    const auto start = Clock::now();
    repeat();
{%- if has_context %}
    check(cudaDeviceSynchronize());
{%- endif %}
    const std::chrono::duration<double> time = Clock::now() - start;
    std::printf("events: %ld, in %.3f s, %.1f us each\n", EVENTS, time.count(), 1e6 * time.count() / EVENTS);
    std::fflush(stdout);
    _exit(0);
}
