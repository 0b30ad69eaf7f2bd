// Launches a kernel with arguments on the stand-in driver, and has the host functions that nvcc would write for it.
#include <cstdio>
#include <cstdlib>

extern "C" void *cuModuleGetFunction(const char *symbol), cuInit();
extern "C" int cuLaunchKernelEx(void *configuration, void *kernel, void **parameters);

struct Grid { int cells; double spacing; };

// The header of a cubin that was built without -G, with no code after it.
__attribute__((section(".nv_fatbin"), used)) static const unsigned empty_cubin[16] = {2, sizeof empty_cubin};
static void *kernel;

#if 0
__global__ void relax(float *cells,
                      Grid grid, long turn) {
#endif
#line 15
void relax(float *__cuda_0, Grid __cuda_1, long __cuda_2) {
    long configuration[8] = {};
    void *parameters[] = {&__cuda_0, &__cuda_1, &__cuda_2};
    cuLaunchKernelEx(configuration, kernel, parameters);
}

int main(int argc, char **argv) {
    cuInit();
    kernel = cuModuleGetFunction("_Z5relaxPf4Gridl");
    for (long turn = 1; turn <= atol(argv[1]); turn++) relax(nullptr, {int(turn % 7), turn / 4.0}, turn);
    puts("launched");
}
