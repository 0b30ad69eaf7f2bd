/* Blocks all signals, and passes a pointer into a mapped file 20 times. Halfway it truncates the file. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noipa)) void visit(const int *cell) { __asm__ volatile("nop; nop; nop; nop; nop"); }

int main(void) {
    const int file = fileno(tmpfile());
    const int *cell = mmap(NULL, sizeof *cell, PROT_READ, MAP_SHARED, file, 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int turn = 0; turn < 20; turn++) {
        if (ftruncate(file, turn < 10 ? sizeof *cell : 0)) return 1;
        visit(cell);
    }
}
