/* Forks a child for each of this many tiny tasks. */
#include "then.h"
#include <sys/wait.h>

static void work(long tasks) {
    while (tasks-- > 0) fork() ? (void)wait(NULL) : _exit(0);
}
