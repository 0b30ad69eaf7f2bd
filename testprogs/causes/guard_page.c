/* Takes this many SIGSEGVs on a guard page, as some garbage collectors do. */
#include "then.h"
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

static sigjmp_buf safepoint;

static void on_fault(int signal) { siglongjmp(safepoint, signal); }

static void work(long faults) {
    volatile char *guard = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    for (volatile long left = faults; left > 0; left--)
        if (!sigsetjmp(safepoint, 1)) *guard = 1;
}
