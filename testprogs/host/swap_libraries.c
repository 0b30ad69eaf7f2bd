/* Loads ./liba.so and ./libb.so in turn, which land at one address, and prints the time spent in each.
 * With -DNAME=a or -DNAME=b this file is those libraries: the same code under another name. */
#include "stopwatch.h"
#include <dlfcn.h>

#ifdef NAME
static void NAME(double seconds) { FOR_CPU_SECONDS(seconds) SPIN(100000); }

void enter(double seconds) { NAME(seconds); }
#else
int main(void) {
    double spent[2] = {0, 0};
    void *first = NULL;
    for (int turn = 0; turn < 6; turn++) {
        void *library = dlopen(turn % 2 ? "./libb.so" : "./liba.so", RTLD_NOW);
        void (*enter)(double) = dlsym(library, "enter");
        if (enter != (first = first ? first : enter)) return 1;
        const double start = now();
        enter(turn % 2 ? 0.12 : 0.04);
        spent[turn % 2] += now() - start;
        dlclose(library);
    }
    printf("a %f\nb %f\n", spent[0], spent[1]);
}
#endif
