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
        if (copy < 0) exit(1);
        const int is_loaded = sendfile(copy, original, &(off_t){0}, 1 << 20) > 0 && !close(copy) && dlopen(name, RTLD_NOW);
        unlink(name);
        if (!is_loaded) exit(1);
    }
}
