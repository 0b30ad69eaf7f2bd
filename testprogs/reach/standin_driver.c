/* A STAND-IN for libcuda. It is not NVIDIA's driver, runs no kernel and proves nothing about a GPU.
 * Its handles are laid out as that driver's, and it prints that driver's message for a device exception. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct handle { long tag; const char *symbol; } handles[2];
static int loaded, waits;

void cuInit(void) { waits = getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") != NULL; }

void *cuModuleGetFunction(const char *symbol) {
    handles[loaded] = (struct handle){1, symbol};
    return &handles[loaded++];
}

void cuModuleUnload(void) { loaded = 0; }

int cuLaunchKernel(void *kernel, long turn) { return !kernel || !turn; }

int cuLaunchKernelEx(void *configuration, void *kernel, long turn) { return !configuration || !kernel || !turn; }

void raise_device_exception(void) {
    if (!waits) exit(3);
    char message[256];
    const int length = sprintf(message, "a-host-with-a-long-name: The application encountered a device error and "
        "CUDA_DEVICE_WAITS_ON_EXCEPTION is set. You can now attach a debugger to the application (PID %d) for inspection.\n", getpid());
    if (write(2, message, 128) < 0 || write(2, message + 128, length - 128) < 0) exit(4);
    for (;;) pause();
}
