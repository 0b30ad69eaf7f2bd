/* Waits for ever in a frame of unknown size, which its caller reaches through a PLT entry, a tail call and another PLT entry.
 * With -DLIBRARY this is the library. */
#include <alloca.h>
#include <poll.h>
#include <string.h>

int wait_in_library(int size);

#ifdef LIBRARY
int wait_with_buffer(int size) {
    return poll(memset(alloca(size), 0xff, size), 1, -1);
}

int wait_in_library(int size) {
    return wait_with_buffer(size + 64);
}
#else
__attribute__((noinline)) int call_library(int size) {
    return wait_in_library(size) + 1;
}

int main(int argc, char **argv) {
    return call_library(argc) == 0;
}
#endif
