/* Opens and closes the library that PLUGIN names this many times, and computes for a moment. */
#include "then.h"
#include <dlfcn.h>

static void work(long times) {
    while (times-- > 0) dlclose(dlopen(getenv("PLUGIN") ?: "./libhot.so", RTLD_NOW));
    FOR_CPU_SECONDS(0.1) SPIN(100000);
}
