/* The `python` command as it is built with --enable-shared: the interpreter is in libpython. */
#include <Python.h>

int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
