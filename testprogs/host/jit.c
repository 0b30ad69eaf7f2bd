/* Works below two generated functions, and lists them in a perf map. With an argument, the map is a link instead. */
#include "stopwatch.h"
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void hot(void) { FOR_CPU_SECONDS(0.15) SPIN(100000); }

#ifdef __aarch64__
/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #48; ret */
static const unsigned OUTER[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0};
/* stp x29, x30, [sp, #-16]!; blr x0; ldp x29, x30, [sp], #16; ret */
static const unsigned INNER[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
/* push %rbp; mov %rsp,%rbp; sub $0x20,%rsp; call *%rsi; leave; ret */
static const unsigned char OUTER[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x20, 0xff, 0xd6, 0xc9, 0xc3};
/* push %rbx; call *%rdi; pop %rbx; ret */
static const unsigned char INNER[] = {0x53, 0xff, 0xd7, 0x5b, 0xc3};
#endif

int main(int argc, char **argv) {
    (void)argv;
    char path[64], target[4096], *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, OUTER, sizeof OUTER), memcpy(code + 64, INNER, sizeof INNER);
    __builtin___clear_cache(code, code + 4096);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    if (argc > 1 && (!getcwd(target, 4000) || symlink(strcat(target, "/map"), path))) return 1;
    FILE *map = fopen(path, "w");
    fprintf(map, "%p 1000 dropped long ago\nno entry\n%p %zx JS:*outer a.js:3\n", code, code, sizeof OUTER);
    fprintf(map, "%lx %zx inner\n", (unsigned long)code + 64, sizeof INNER);
    fclose(map);
    ((void (*)(void (*)(void), void *))code)(hot, code + 64);
    return unlink(path);
}
