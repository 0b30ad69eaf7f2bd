/* Exports what a Python of an unknown version would, and sleeps until the file `done` exists. */
#include <unistd.h>

const unsigned long Py_Version = 0x036301f0;

void PyEval_EvalFrameEx(void) {
    while (access("done", F_OK)) usleep(10000);
}

int main(void) { PyEval_EvalFrameEx(); }
