/* A Python extension in which stacks.py spends its time. Each place in that program waits in a native function of its
 * own, so a sample's native frames tell which Python frames it must have. */
#include <pyconfig.h>
/* A build without the GIL has no stable ABI. */
#ifndef Py_GIL_DISABLED
#define Py_LIMITED_API 0x03090000
#endif
#include <Python.h>
#include <pthread.h>
#include <time.h>

static long microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void spin(void) {
    for (long until = microseconds() + 150; microseconds() < until;) {}
}

static void short_sleep(void) { usleep(20); }

static void long_sleep(void) { usleep(20000); }

/* The tests have gdb hold the program here. */
void breakpoint_here(void) { __asm__ volatile("nop"); }

static void wait_in(const char *manner) {
    if (!strcmp(manner, "spin with GIL")) return spin();
    Py_BEGIN_ALLOW_THREADS
    if (!strcmp(manner, "spin")) spin();
    if (!strcmp(manner, "short sleep")) short_sleep();
    if (!strcmp(manner, "long sleep")) long_sleep();
    if (!strcmp(manner, "breakpoint")) breakpoint_here();
    Py_END_ALLOW_THREADS
}

#define EACH_PLACE(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15)
#define DEFINE(N) static void place_##N(const char *manner) { wait_in(manner); }
#define LIST(N) place_##N,
EACH_PLACE(DEFINE)

static PyObject *stay(PyObject *module, PyObject *arguments) {
    static void (*const places[])(const char *) = {EACH_PLACE(LIST)};
    unsigned place;
    const char *manner;
    if (!PyArg_ParseTuple(arguments, "Is", &place, &manner)) return NULL;
    if (place >= sizeof places / sizeof *places) return PyErr_Format(PyExc_IndexError, "there is no place %u", place);
    places[place](manner);
    return Py_BuildValue("");
}

static PyObject *call_back(PyObject *module, PyObject *function) { return PyObject_CallObject(function, NULL); }

/* Like PyTorch's autograd threads, this one has a new thread state for each call. */
static void *call_until_false(void *function) {
    for (int goes_on = 1; goes_on;) {
        const PyGILState_STATE state = PyGILState_Ensure();
        PyObject *result = PyObject_CallObject(function, NULL);
        if (!result) abort();
        goes_on = PyObject_IsTrue(result);
        Py_DecRef(result);
        PyGILState_Release(state);
    }
    return NULL;
}

static PyObject *repeat_on_native_thread(PyObject *module, PyObject *function) {
    pthread_t thread;
    Py_BEGIN_ALLOW_THREADS
    if (pthread_create(&thread, NULL, call_until_false, function) || pthread_join(thread, NULL)) abort();
    Py_END_ALLOW_THREADS
    return Py_BuildValue("");
}

PyMODINIT_FUNC PyInit_probe(void) {
    static PyMethodDef methods[] = {
        {"stay", stay, METH_VARARGS},
        {"call_back", call_back, METH_O},
        {"repeat_on_native_thread", repeat_on_native_thread, METH_O},
        {NULL},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "probe", NULL, -1, methods};
    return PyModule_Create(&module);
}
