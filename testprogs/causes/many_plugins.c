/* Opens this many copies of a library, and keeps them. */
#include "then.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

static void work(long copies) {
    int original = open("libhot.so", O_RDONLY);
    while (copies-- > 0) {
        char name[] = "/tmp/plugin-XXXXXX";
        int copy = mkstemp(name);
        if (sendfile(copy, original, &(off_t){0}, 1 << 20) < 0 || close(copy) || !dlopen(name, RTLD_NOW)) exit(1);
        unlink(name);
    }
}
