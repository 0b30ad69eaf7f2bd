// Ordinary host events while a CUDA context is alive. cuda-gdb suspends the GPU for each.
// Usage: host_events raise | timer | dlopen | milestone [TIMES]
#include "work.cuh"
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <sys/time.h>

static volatile long events;

extern "C" void milestone(int) { events = events + 1; }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    const long times = argc > 2 ? std::atol(argv[2]) : 60;
    check(cudaFree(nullptr));
    std::signal(SIGALRM, milestone);
    itimerval every_5_ms{{0, 5000}, {0, 5000}}, never{};
    if (!std::strcmp(mode, "timer")) setitimer(ITIMER_REAL, &every_5_ms, nullptr);
    while (events < times) {
        if (!std::strcmp(mode, "raise")) std::raise(SIGALRM);
        if (!std::strcmp(mode, "dlopen")) dlclose(dlopen("libresolv.so.2", RTLD_NOW)), milestone(0);
        if (!std::strcmp(mode, "milestone")) milestone(0);
        if (!*mode) return 2;
    }
    setitimer(ITIMER_REAL, &never, nullptr);
}
