/* Runs a command while all the locked memory that perf_event grants this user is taken. Run it under `ulimit -l 0`.
 * The kernel sets no limit for a process with CAP_IPC_LOCK, such as root's, so the program fails once it has mapped more
 * than an ordinary user can.
 * Usage: use_up_rings COMMAND [ARG...] */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_KIB = 4, LARGEST_RING_PAGES = 128, MAX_PAGES = (256 << 10) / PAGE_KIB };

static long allowed_pages(void) {
    long kib_per_cpu = 0;
    FILE *setting = fopen("/proc/sys/kernel/perf_event_mlock_kb", "r");
    if (!setting || fscanf(setting, "%ld", &kib_per_cpu) != 1) return 0;
    const long pages = kib_per_cpu / PAGE_KIB * sysconf(_SC_NPROCESSORS_CONF);
    return pages < MAX_PAGES ? pages : MAX_PAGES;
}

int main(int argc, char **argv) {
    struct perf_event_attr event = {.size = sizeof event, .type = PERF_TYPE_SOFTWARE, .disabled = 1, .exclude_kernel = 1};
    if (argc < 2) return 2;
    for (long pages = LARGEST_RING_PAGES, left = allowed_pages(); pages >= 1;) {
        int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
        if (descriptor < 0) return perror("use_up_rings: perf_event_open"), 2;
        if (mmap(0, (pages + 1) * PAGE_KIB << 10, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0) == MAP_FAILED) pages /= 2;
        else if ((left -= pages + 1) < 0) return fputs("use_up_rings: locked memory is not limited for this process\n", stderr), 2;
        close(descriptor);
    }
    int status;
    const pid_t child = fork();
    if (child == 0) return execvp(argv[1], argv + 1);
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
