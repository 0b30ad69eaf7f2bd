/* Copies new input into stand-in managed memory after each kernel, for this many milliseconds. */
#include "then.h"
#include "../standin/managed_memory.h"
#include <string.h>

static void work(long milliseconds) {
    char *input = memset(malloc(MANAGED_SIZE), 1, MANAGED_SIZE), *cells = malloc_managed();
    FOR_CPU_SECONDS(milliseconds / 1e3) run_kernel_on(cells), memcpy(cells, input, MANAGED_SIZE);
}
