/* A loop on one line, and two functions that are called unequally often. Usage: squares [TURNS [CALLS]] */
#include <stdlib.h>

long squares[1 << 22], often_written, rarely_written;

void fill(int turns) {
    for (int turn = 0; turn < turns; turn++) squares[turn] = (long)turn * turn; // loop
    squares[0] = 1; // after
}

void often(int call) { often_written = call; } // often

void rarely(int call) { rarely_written = call; } // rarely

int main(int argc, char **argv) {
    fill(argc > 1 ? atoi(argv[1]) : 0);
    for (int call = 1; call <= (argc > 2 ? atoi(argv[2]) : 0); call++) {
        often(call);
        if (call % 4 == 0) rarely(call);
    }
    return 0;
}
