/* Prints ten short lines a second for ever, and never flushes them. */
#include <stdio.h>
#include <unistd.h>

int main(void) {
    for (;;) puts("line"), usleep(100000);
}
