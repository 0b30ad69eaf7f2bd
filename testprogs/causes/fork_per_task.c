/* Forks a child for each of this many tiny tasks. */
#include "then.h"
#include <sys/wait.h>

static void work(long tasks) {
    while (tasks-- > 0) {
        const pid_t child = fork();
        if (child == 0) _exit(0);
        if (child < 0 || waitpid(child, NULL, 0) != child) exit(1);
    }
}
