/* Makes this many failing calls into a STAND-IN for the driver. cuda-gdb breaks in any function of this name. */
#include "then.h"

void cudbgReportDriverApiError(void) { __asm__ volatile(""); }

int cudaFree(void *pointer) { return (void)pointer, cudbgReportDriverApiError(), 1; }

static void work(long calls) {
    while (calls-- > 0) cudaFree(&calls);
}
