/* A STAND-IN for libcuda. It is not NVIDIA's driver, runs no kernel and proves nothing about a GPU.
 *
 * It has the shape of a stack that was reported from cuda-gdb 11.3: each launch goes through eleven nameless frames
 * to `free`, and on to `malloc_consolidate`. It churns the heap in every launch, and ten times as much under a
 * debugger. As with that driver, the runtime enters through a table, so no export is on the stack. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SMALL_BLOCKS = 128, SMALL = 48, LARGE = 70000, ROUNDS_ALONE = 1, ROUNDS_DEBUGGED = 10 };

static int rounds;

/* Freeing a large block makes glibc merge the small ones that were freed before it. */
static void churn(void) {
    void *small[SMALL_BLOCKS];
    for (int round = 0; round < rounds; round++) {
        void *large = malloc(LARGE);
        for (int i = 0; i < SMALL_BLOCKS; i++) small[i] = malloc(SMALL);
        for (int i = 0; i < SMALL_BLOCKS; i++) free(small[i]);
        free(large);
    }
}

/* Half of the real driver's functions are unwound by their frame pointer. */
#define WITH_FRAME_POINTER(name, next) \
    static void name(void) { void *volatile frame = __builtin_frame_address(0); (void)frame; next(); }
#define PLAIN(name, next) static void name(void) { next(); }

PLAIN(level10, churn)
WITH_FRAME_POINTER(level9, level10)
PLAIN(level8, level9)
WITH_FRAME_POINTER(level7, level8)
PLAIN(level6, level7)
WITH_FRAME_POINTER(level5, level6)
PLAIN(level4, level5)
WITH_FRAME_POINTER(level3, level4)
PLAIN(level2, level3)
WITH_FRAME_POINTER(launch, level2)

static int tracer(void) {
    char line[256];
    int pid = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status) && sscanf(line, "TracerPid: %d", &pid) != 1) {}
    if (status) fclose(status);
    return pid;
}

/* A sampler is the tracer for moments, and a debugger all the time. */
static int is_debugged(void) {
    for (int look = 0; look < 5; look++) {
        if (!tracer()) return 0;
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    return 1;
}

void (*cuGetExportTable(void))(void) {
    rounds = is_debugged() ? ROUNDS_DEBUGGED : ROUNDS_ALONE;
    return launch;
}
