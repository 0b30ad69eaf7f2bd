/* Sleeps for ever in a leaf on Arm. Two functions with frames of the same size call that leaf. Without an argument, `named` is
 * reached by a direct tail call. With one, `pointed_to` is reached by a tail call through a pointer, from a function that can
 * also jump to `named`. */
#include <sys/syscall.h>

#define SEPARATE __attribute__((noipa))

SEPARATE long sleep_in_leaf(void) {
    register long number __asm__("x8") = SYS_ppoll;
    register long files __asm__("x0") = 0, count __asm__("x1") = 0, timeout __asm__("x2") = 0, mask __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(files) : "r"(number), "r"(count), "r"(timeout), "r"(mask) : "memory");
    return files;
}

SEPARATE long named(void) {
    return sleep_in_leaf() + 1;
}

SEPARATE long pointed_to(void) {
    return sleep_in_leaf() + 2;
}

static long (*volatile pointer)(void) = pointed_to;

SEPARATE long jump_by_name(void) {
    return named();
}

SEPARATE long jump_either_way(int by_pointer) {
    return by_pointer ? pointer() : named();
}

int main(int argc, char **argv) {
    (void)argv;
    return (argc == 1 ? jump_by_name() : jump_either_way(argc)) == 0;
}
