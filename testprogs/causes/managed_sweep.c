/* Writes to each page of stand-in managed memory after each kernel, for this many milliseconds. */
#include "then.h"
#include "../standin/managed_memory.h"

static void work(long milliseconds) {
    char *cells = malloc_managed();
    FOR_CPU_SECONDS(milliseconds / 1e3) {
        run_kernel_on(cells);
        for (int offset = 0; offset < MANAGED_SIZE; offset += 4096) ((volatile char *)cells)[offset] = 1;
    }
}
