// Ordinary host events while a CUDA context is alive. cuda-gdb suspends the GPU for each.
// Usage: host_events raise | timer | dlopen | milestone | thread | fork | throw | count [TIMES]
#include "work.cuh"
#include <csignal>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static volatile long events;

extern "C" void milestone(int) { events = events + 1; }

static void count_to(long times) {
    while (events < times) events = events + 1;
}

static void cause(const std::string &mode) {
    if (mode == "dlopen") dlclose(dlopen("libresolv.so.2", RTLD_NOW));
    else if (mode == "thread") std::thread(now).join();
    else if (mode == "fork") fork() ? (void)wait(nullptr) : _exit(0);
    else if (mode == "throw") try { throw std::runtime_error(mode); } catch (const std::exception &) {}
    else if (mode != "milestone") std::exit(2);
    milestone(0);
}

int main(int argc, char **argv) {
    const std::string mode = argc > 1 ? argv[1] : "";
    const long times = argc > 2 ? std::atol(argv[2]) : 60;
    check(cudaFree(nullptr));
    std::signal(SIGALRM, milestone);
    itimerval every_5_ms{{0, 5000}, {0, 5000}}, never{};
    if (mode == "timer") setitimer(ITIMER_REAL, &every_5_ms, nullptr);
    const double start = now();
    if (mode == "count") count_to(times);
    while (events < times) {
        if (mode == "raise") std::raise(SIGALRM);
        else if (mode != "timer") cause(mode);
    }
    setitimer(ITIMER_REAL, &never, nullptr);
    const double seconds = now() - start;
    std::printf("loop %.4f\n", seconds);
    report_laps("loop", seconds);
}
