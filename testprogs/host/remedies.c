/* Does one kind of work with or without a change to its code, and prints how long that took.
 * Usage: host KIND COUNT [changed] */
#define _GNU_SOURCE
#include "stopwatch.h"
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static long count;
static int is_changed;
struct { volatile long watched, others[63]; } state;

void visit(long turn) { SPIN(1000); }
void near_the_end(void) { SPIN(1); }
void at_the_end(void) { SPIN(1); }

static void calls(void) {
    for (long turn = 0; turn < count; turn++) {
        if (turn == count - 10) near_the_end();
        if (turn == count - 1) at_the_end();
        visit(turn);
    }
}

static void stores(void) {
    for (long turn = 0; turn < count; turn++) {
        if (turn == count - 10) near_the_end();
        state.watched = turn;
    }
}

static void system_calls(void) {
    while (count-- > 0) getppid();
}

static void on_signal(int signal) {}

static void signals(void) {
    signal(SIGUSR1, on_signal);
    for (long turn = 0; turn < count; turn += is_changed ? 10 : 1) raise(SIGUSR1);
}

static void *tasks(void *number) {
    for (long task = 0; task < (long)number; task++) visit(task);
    return NULL;
}

static void threads(void) {
    const long each = is_changed ? count : 1;
    for (pthread_t thread; count > 0; count -= each)
        if (pthread_create(&thread, NULL, tasks, (void *)each) || pthread_join(thread, NULL)) exit(1);
}

static void forks(void) {
    for (const long each = is_changed ? count : 1; count > 0; count -= each) {
        if (fork() == 0) _exit(tasks((void *)each) != NULL);
        wait(NULL);
    }
}

static void reopen(void) {
    while (count-- > 0) {
        void *library = dlopen("./libhot.so", RTLD_NOW);
        if (!library) exit(1);
        if (!is_changed) dlclose(library);
    }
}

/* With the change, the debugger attaches once the libraries are loaded. */
static void plugins(void) {
    for (char path[32]; count > 0; count--) {
        sprintf(path, "./plugins/%ld.so", count);
        if (!dlopen(path, RTLD_NOW)) exit(1);
    }
    if (is_changed && system("${GDB:-gdb} -nx -batch -p $PPID")) exit(1);
}

static void small_blocks(void) {
    enum { BLOCKS = 500 };
    char *blocks[BLOCKS];
    for (long round = 0; round < count; round++) {
        for (int i = 0; i < BLOCKS; i++) {
            if (!is_changed || round == 0) blocks[i] = malloc(16 + i % 20 * 16);
            blocks[i][0] = 1;
        }
        for (int i = 0; i < BLOCKS && !is_changed; i++) free(blocks[i]);
    }
}

static void touch_pages(int keeps, int advice) {
    enum { SIZE = 64 << 20 };
    for (volatile char *buffer = NULL; count > 0; count--) {
        if (!buffer) buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise((void *)buffer, SIZE, advice);
        for (int offset = 0; offset < SIZE; offset += 4096) buffer[offset] = 1;
        if (!keeps) munmap((void *)buffer, SIZE), buffer = NULL;
    }
}

static void pages(void) { touch_pages(is_changed, MADV_NORMAL); }
static void huge_pages(void) { touch_pages(0, is_changed ? MADV_HUGEPAGE : MADV_NORMAL); }

static void openmp(void) {
    while (count-- > 0) {
#pragma omp parallel for
        for (int part = 0; part < 32; part++) visit(part);
    }
}

#define KIND(name) {#name, name}
static const struct { const char *name; void (*work)(void); } KINDS[] = {
    KIND(calls),  KIND(stores),       KIND(system_calls), KIND(signals),    KIND(threads), KIND(forks),
    KIND(reopen), KIND(small_blocks), KIND(pages),        KIND(huge_pages), KIND(openmp),  KIND(plugins),
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc > 2 && i < sizeof KINDS / sizeof *KINDS; i++) {
        if (strcmp(argv[1], KINDS[i].name)) continue;
        count = atol(argv[2]), is_changed = argc > 3;
        const double start = now();
        KINDS[i].work();
        printf("loop %.6f\n", now() - start);
        return 0;
    }
    return 2;
}
