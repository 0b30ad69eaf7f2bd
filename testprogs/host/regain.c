/* Runs `./privileged`, which must be a set-user-id copy of itself, from a busy thread again and again in one process. It
 * counts how often that copy started without its privileges. Usage: regain TURNS */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    const int is_copy = !strcmp(argv[0], "./privileged");
    const long turns = atol(argv[1]) - is_copy, missed = (argc > 2 ? atol(argv[2]) : 0) + (is_copy && geteuid() == getuid());
    if (!turns) return printf("unprivileged %ld\n", missed) < 0;
    if (is_copy && setresuid(getuid(), getuid(), getuid())) return 3;
    for (volatile long turn = is_copy ? 0 : 3000000; turn--;) {}
    char left[24], count[24];
    sprintf(left, "%ld", turns), sprintf(count, "%ld", missed);
    const char *next = is_copy ? "./regain" : "./privileged";
    execl(next, next, left, count, NULL);
    return 4;
}
