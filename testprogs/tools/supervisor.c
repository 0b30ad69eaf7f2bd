/* Runs a command, and kills every process that descends from it when the caller closes the control socket or dies.
 * Usage: supervisor COMMAND [ARG...]
 *
 * The control socket is the standard input. The supervisor writes two lines to it: the command's process id, and later
 * its wait status. The command leads a new process group and reads from /dev/null.
 *
 * Killing a process group is not enough, because gdb and setsid move their children to other groups. The supervisor is
 * a subreaper instead, so each orphan becomes its child. It signals only its own children, whose ids cannot be reused
 * before it has reaped them. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CONTROL = STDIN_FILENO, KILL_TIMEOUT_SECONDS = 20 };

static pid_t command;

static void report(int number) {
    char line[16];
    send(CONTROL, line, snprintf(line, sizeof line, "%d\n", number), MSG_NOSIGNAL);
}

/* Reaps the children that have ended, and returns whether any others are left. */
static int reap_children(void) {
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (child == command && !WIFSTOPPED(status)) report(status), command = 0;
    return child == 0;
}

static pid_t parent_of(pid_t process) {
    char path[64], stat[256] = "";
    pid_t parent = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    const int file = open(path, O_RDONLY);
    if (file < 0) return 0;
    /* The name in parentheses may itself hold parentheses and newlines. */
    const char *name_end = read(file, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
    if (name_end) sscanf(name_end, ") %*c %d", &parent);
    close(file);
    return parent;
}

static void kill_children(void) {
    DIR *processes = opendir("/proc");
    if (!processes) return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        const pid_t process = atoi(entry->d_name);
        if (process > 0 && parent_of(process) == getpid()) kill(process, SIGKILL);
    }
    closedir(processes);
}

/* Returns when the control socket closes, when a signal asks the supervisor to end, or when no child is left. */
static void wait_for_end(int signals) {
    struct pollfd inputs[] = {{.fd = CONTROL, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    struct signalfd_siginfo received;
    while (reap_children()) {
        if (poll(inputs, 2, -1) < 0) continue;
        if (inputs[0].revents || read(signals, &received, sizeof received) < 0 || received.ssi_signo != SIGCHLD) return;
    }
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    sigset_t handled, inherited;
    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD), sigaddset(&handled, SIGTERM), sigaddset(&handled, SIGINT), sigaddset(&handled, SIGHUP);
    sigprocmask(SIG_BLOCK, &handled, &inherited);
    const int signals = signalfd(-1, &handled, SFD_CLOEXEC);
    /* In a process group of its own, the supervisor survives a SIGKILL to the caller's group. */
    if (signals < 0 || setpgid(0, 0) || prctl(PR_SET_CHILD_SUBREAPER, 1) || (command = fork()) < 0) return perror("supervisor"), 1;
    if (command == 0) {
        close(CONTROL);
        /* The terminal of a test in another thread would otherwise be inherited. */
        closefrom(STDERR_FILENO + 1);
        if (open("/dev/null", O_RDONLY) == STDIN_FILENO && !setpgid(0, 0) && !sigprocmask(SIG_SETMASK, &inherited, NULL))
            execvp(argv[1], argv + 1);
        return perror(argv[1]), 127;
    }
    report(command);
    wait_for_end(signals);
    /* Each round makes orphans of the next generation. The timeout is for a dead child that a tracer does not release. */
    for (const time_t deadline = time(NULL) + KILL_TIMEOUT_SECONDS; reap_children(); usleep(1000)) {
        if (time(NULL) > deadline) return 1;
        kill_children();
    }
}
