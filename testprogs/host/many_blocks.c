/* A correct program that keeps many small blocks. Built with -fsanitize=address, it is held for a while at its end, when
 * LeakSanitizer's own tracer looks through them. Usage: many_blocks COUNT */
#include <stdio.h>
#include <stdlib.h>

void **blocks;

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    long count = atol(argv[1]);
    blocks = malloc(count * sizeof *blocks);
    while (count-- > 0) blocks[count] = malloc(24);
    puts("ok");
}
