/* Faults under a handler of its own. Usage: handled exits | succeeds | kills | hangs | aborts | raises | recovers | term */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *mode;
static sigjmp_buf recovery;

static void on_signal(int number) {
    if (number == SIGTERM) _exit(5);
    if (!strcmp(mode, "exits")) _exit(174);
    if (!strcmp(mode, "succeeds")) _exit(0);
    if (!strcmp(mode, "kills")) raise(SIGKILL);
    while (!strcmp(mode, "hangs")) pause();
    if (!strcmp(mode, "aborts")) abort();
    if (!strcmp(mode, "raises")) signal(number, SIG_DFL), sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL), raise(number);
    siglongjmp(recovery, 1);
}

static void push(long step) {
    *(volatile long *)NULL = step; // the fault
}

int main(int argc, char **argv) {
    struct sigaction action = {.sa_handler = on_signal};
    mode = argv[1];
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGSEGV, NULL, &action);
    printf("flags %x\n", action.sa_flags), fflush(stdout);
    if (!sigsetjmp(recovery, 1)) push(77);
    if (!strcmp(mode, "term")) raise(SIGTERM);
    return 3;
}
