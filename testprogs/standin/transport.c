/* The demo's workload: a time loop that launches two kernels, three to one, on the stand-in driver.
 * It is C with the symbols that nvcc gives CUDA code, so that it builds without a CUDA toolkit.
 * Usage: transport [STEPS] */
#include <stdlib.h>

void cudaLaunchKernel(void);

#define NAMED(function, symbol) void function(void) __asm__(symbol); void function(void)

NAMED(launch_kernel, "_Z16cudaLaunchKernelIcE9cudaErrorPKT_4dim3S4_PPvmP11CUstream_st") { cudaLaunchKernel(); }

/* template <int Order> __global__ void tide::flux(float *, int) */
NAMED(flux_stub, "_ZL38__device_stub__ZN4tide4fluxILi3EEEvPfiPfi") { launch_kernel(); }
NAMED(flux_wrapper, "_ZN4tide27__wrapper__device_stub_fluxILi3EEEvRPfRi") { flux_stub(); }
NAMED(flux, "_ZN4tide4fluxILi3EEEvPfi") { flux_wrapper(); }

/* __global__ void tide::limiter(float *, int) */
NAMED(limiter_stub, "_Z34__device_stub__ZN4tide7limiterEPfiPfi") { launch_kernel(); }
NAMED(limiter, "_ZN4tide7limiterEPfi") { limiter_stub(); }

static void update_boundaries(void) {
    for (volatile int cell = 0; cell < 4000; cell++) {}
}

static void step(long number) {
    for (int axis = 0; axis < 3; axis++)
        flux();
    limiter();
    update_boundaries();
}

int main(int argc, char **argv) {
    for (long steps = argc > 1 ? atol(argv[1]) : 20000, number = 1; number <= steps; number++) step(number);
    return 0;
}
