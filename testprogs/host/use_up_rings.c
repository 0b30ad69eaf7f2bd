/* Runs a command while all the locked memory that perf_event grants this user is taken. Run it under `ulimit -l 0`.
 * Usage: use_up_rings COMMAND [ARG...] */
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct perf_event_attr event = {.size = sizeof event, .type = PERF_TYPE_SOFTWARE, .disabled = 1, .exclude_kernel = 1};
    for (long pages = 128; pages >= 1;) {
        int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
        if (descriptor < 0) return 2;
        if (mmap(0, (pages + 1) * 4096, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0) == MAP_FAILED) pages /= 2;
        close(descriptor);
    }
    int status = 0;
    if (argc > 1 && fork() == 0) return execvp(argv[1], argv + 1);
    wait(&status);
    return WEXITSTATUS(status);
}
