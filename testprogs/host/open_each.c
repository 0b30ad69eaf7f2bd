/* Opens each library that is named. Usage: open_each LIBRARY... */
#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++)
        if (!dlopen(argv[index], RTLD_LAZY)) return 1; // open
    return 0; // after
}
