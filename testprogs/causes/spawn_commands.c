/* Runs `true` this many times, through posix_spawn. */
#include "then.h"
#include <spawn.h>
#include <sys/wait.h>

static void work(long commands) {
    for (pid_t child; commands > 0; commands--)
        if (!posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL)) waitpid(child, NULL, 0);
}
