/* A STAND-IN for two things that gVisor does: PR_SET_CHILD_SUBREAPER fails, and /proc/PID/stat has zeros for the start time and
 * the addresses. Give it to dbgprof in LD_PRELOAD. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/prctl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d) {
    return option == PR_SET_CHILD_SUBREAPER ? errno = EINVAL, -1 : syscall(SYS_prctl, option, a, b, c, d);
}

static ssize_t with_zeros(int file, char *text, ssize_t length) {
    char link[64], path[256] = "";
    sprintf(link, "/proc/self/fd/%d", file);
    const ssize_t end = length > 0 ? readlink(link, path, sizeof path - 1) : 0;
    char *at = end > 5 && !strcmp(path + end - 5, "/stat") ? memrchr(text, ')', length) : NULL;
    for (int field = 2; at && ++at < text + length;)
        if (*at == ' ') field++;
        else if (field == 22 || (field >= 26 && field <= 28)) *at = '0';
    return length;
}

ssize_t pread64(int file, void *text, size_t size, off_t offset) { return with_zeros(file, text, syscall(SYS_pread64, file, text, size, offset)); }

ssize_t read(int file, void *text, size_t size) { return with_zeros(file, text, syscall(SYS_read, file, text, size)); }
