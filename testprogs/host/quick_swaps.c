/* Loads ./liba.so and ./libb.so in turn, for a few milliseconds each, at one address. With -DA or -DB this file is those
 * libraries: each works where the other has a function that is never called. */
#include "stopwatch.h"
#include <dlfcn.h>

#if defined A
void used(void) { SPIN(2000000); }
void never(void) { SPIN(2000001); }
#elif defined B
void never(void) { SPIN(2000001); }
void used(void) { SPIN(2000000); }
#else
int main(void) {
    for (int turn = 0; turn < 100; turn++) {
        void *library = dlopen(turn % 2 ? "./libb.so" : "./liba.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "used"))();
        dlclose(library);
    }
    // On a busy machine every sample so far may have been read too late, and dropped. This library stays.
    void (*work)(void) = dlsym(dlopen("./liba.so", RTLD_NOW), "used");
    FOR_CPU_SECONDS(0.2) work();
}
#endif
