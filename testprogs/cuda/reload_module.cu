// Loads and unloads a module for each use, through the driver API.
// Usage: reload_module [TIMES]
#include "driver.cuh"

static void use_plugin() {
    CUmodule module;
    CUfunction scale;
    check(cuModuleLoad(&module, "plugin.cubin"));
    check(cuModuleGetFunction(&scale, module, "scale"));
    check(cuModuleUnload(module));
}

int main(int argc, char **argv) {
    check(cudaFree(nullptr));
    double seconds = 0;
    for (long times = argc > 1 ? std::atol(argv[1]) : 1000; times > 0; times--) LAP(seconds, use_plugin());
    report_laps("loop", seconds);
}
