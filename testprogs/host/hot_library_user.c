/* Calls hot_library.c. Given the name of a file, it first sleeps until that is there. */
#include <unistd.h>

void enter(void);

int main(int argc, char **argv) {
    while (argc > 1 && access(argv[1], F_OK)) usleep(10000);
    enter();
}
