/* Fills and frees a few megabytes this many times. glibc gives them back to the kernel each time. */
#include "then.h"
#include <string.h>

enum { BLOCKS = 32, SIZE = 60000 };

static void work(long rounds) {
    void *blocks[BLOCKS];
    while (rounds-- > 0) {
        for (int i = 0; i < BLOCKS; i++) blocks[i] = memset(malloc(SIZE), 1, SIZE);
        for (int i = BLOCKS; i-- > 0;) free(blocks[i]);
    }
}
