/* Launches kernels on the stand-in driver. The two kernels swap their handles at each turn.
 * With `wait`, the fault comes once the file `go` exists. Usage: launches TURNS [fault [wait]] */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *cuModuleGetFunction(const char *symbol), cuInit(void), cuModuleUnload(void), raise_device_exception(void);
int cuLaunchKernel(void *kernel, long turn), cuLaunchKernelEx(void *configuration, void *kernel, long turn);

/* What nvcc writes for a kernel `scale(long)`, here without its call of the runtime. */
void __device_stub__Z5scalel(long turn) {}

int main(int argc, char **argv) {
    const char *symbols[] = {"_ZN4tide5relaxEPf", "other"};
    long configuration[8] = {0};
    cuInit();
    for (long turn = 1; turn <= atol(argv[1]); turn++) {
        void *first = cuModuleGetFunction(symbols[turn % 2]), *second = cuModuleGetFunction(symbols[1 - turn % 2]);
        cuLaunchKernel(first, turn), cuLaunchKernelEx(configuration, second, turn);
        cuModuleUnload();
        __device_stub__Z5scalel(turn);
    }
    puts("launched");
    while (argc > 3 && (fflush(stdout), access("go", F_OK))) usleep(1000);
    if (argc > 2) raise_device_exception();
    puts("done");
}
