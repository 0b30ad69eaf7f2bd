/* For Arm. A thread keeps values in x17, in the flags and in SVE's registers, and makes no call, while the main thread calls `step`.
 * Usage: vectors STEPS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int has_begun, is_over;

__attribute__((noipa)) void step(long number) { __asm__ volatile("" : : "r"(number)); }

static void *hold_values(void *unused) {
    long differences;
    __asm__ volatile(".arch_extension sve; ptrue p3.b; index z9.b, #1, #3; mov x17, #77; cmp x17, #77; str w17, [%1];"
                     "1: ldr w9, [%2]; cbz w9, 1b;"
                     "cset %0, ne; sub x17, x17, #77; orr %0, %0, x17; ptrue p0.b; index z8.b, #1, #3;"
                     "cmpeq p1.b, p3/z, z8.b, z9.b; cntp x9, p0, p1.b; decb x9; orr %0, %0, x9"
                     : "=&r"(differences) : "r"(&has_begun), "r"(&is_over) : "x9", "x17", "v8", "v9", "cc", "memory");
    return (void *)differences;
}

int main(int argc, char **argv) {
    pthread_t thread;
    void *differences;
    pthread_create(&thread, NULL, hold_values, NULL);
    while (!has_begun) {}
    for (long number = 1; number <= atol(argv[1]); number++) step(number);
    is_over = 1;
    pthread_join(thread, &differences);
    puts(differences ? "changed" : "unchanged");
}
