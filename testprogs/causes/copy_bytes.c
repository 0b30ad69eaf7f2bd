/* Copies this many bytes, one system call at a time. */
#include "then.h"
#include <fcntl.h>

static void work(long bytes) {
    int from = open("/dev/zero", O_RDONLY), to = open("/dev/null", O_WRONLY);
    for (char byte; bytes > 0 && read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1;) bytes--;
}
