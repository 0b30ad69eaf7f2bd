/* Maps a fresh buffer and touches each page, for this many milliseconds. */
#include "then.h"
#include <sys/mman.h>

enum { SIZE = 1 << 20 };

static void work(long milliseconds) {
    double in_touches = 0;
    FOR_CPU_SECONDS(milliseconds / 1e3) {
        volatile char *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        LAP(in_touches, for (int offset = 0; offset < SIZE; offset += 4096) buffer[offset] = 1);
        munmap((void *)buffer, SIZE);
    }
    report_laps("touches", in_touches);
}
