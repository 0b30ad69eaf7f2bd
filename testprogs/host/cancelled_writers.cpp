// Cancels threads that are writing, and prints how many of their destructors did not run. Usage: cancelled_writers lines|pipe
#include <atomic>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static std::atomic<int> open_guards, writes;
static char bytes[32 << 20];
static int ends[2];

struct Guard {
    Guard() { open_guards++; }
    ~Guard() { open_guards--; }
};

static void *write_lines(void *) {
    for (Guard guard;;) writes += write(STDOUT_FILENO, "a line\n", 7) > 0;
}

static void *write_to_pipe(void *) {
    for (Guard guard;;) writes += write(ends[1], bytes, sizeof bytes) > 0;
}

int main(int, char **argv) {
    const bool has_lines = !std::strcmp(argv[1], "lines");
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    for (int turn = 0; turn < 40 && !pipe(ends); turn++) {
        pthread_t thread;
        writes = 0;
        pthread_create(&thread, nullptr, has_lines ? write_lines : write_to_pipe, nullptr);
        static char block[1 << 16];
        for (int reads = 0; has_lines ? writes < 100 : reads < 400;) reads += has_lines || read(ends[0], block, sizeof block);
        pthread_cancel(thread), pthread_join(thread, nullptr);
        close(ends[0]), close(ends[1]);
    }
    std::fprintf(stderr, "skipped destructors: %d\n", open_guards.load());
}
