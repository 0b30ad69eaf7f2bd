/* A STAND-IN for the static CUDA runtime, with the names that NVIDIA's has on a stack. */

void (*cuGetExportTable(void))(void);

static void (*launch)(void);

__attribute__((constructor)) static void __cudart17(void) { launch = cuGetExportTable(); }

static void __cudart841(void) { launch(); }

void cudaLaunchKernel(void) { __cudart841(); }
