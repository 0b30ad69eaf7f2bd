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

const long EVENTS = {{ events }};
const long GAP_NS = {{ gap_ns }};
volatile long counter;
{% if event == ReproducerEvent::Launch %}
__global__ void empty() {}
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
    for (long index = 0; index < EVENTS; index++) {
        event();
        if (GAP_NS) work();
    }
}

int main() {
{%- if has_context %}
    check(cudaFree(nullptr));
{%- endif %}
    const auto start = Clock::now();
    repeat();
{%- if has_context %}
    check(cudaDeviceSynchronize());
{%- endif %}
    const std::chrono::duration<double> time = Clock::now() - start;
    std::printf("%ld events in %.3f s: %.1f us each\n", EVENTS, time.count(), 1e6 * time.count() / EVENTS);
    std::fflush(stdout);
    _exit(0);
}
