/* Calls functions whose first five bytes cannot simply be overwritten. Build it with -Os or -O2. Usage: entries TURNS */
#include <stdio.h>
#include <stdlib.h>

#define NEVER_INLINED __attribute__((noipa))

NEVER_INLINED void empty(void) {}
NEVER_INLINED int next(int number) { return number + 1; }
/* Its loop goes back to its very first instruction. */
NEVER_INLINED void count_down(volatile long *left) { do --*left; while (*left > 0); }

int main(int argc, char **argv) {
    long total = 0;
    for (int turn = 0; argc > 1 && turn < atoi(argv[1]); turn = next(turn)) {
        volatile long left = 3;
        empty(), count_down(&left), total += turn + left;
        printf("turn %d\n", turn + 1);
    }
    printf("total %ld\n", total);
}
