/* A compiler thread that registers, runs and drops this many pieces of generated code. */
#include "then.h"
#include "gdb_jit.h"
#include <pthread.h>

static void *compile(void *pieces) {
    for (long piece = 0; piece < (long)pieces; piece++) {
        struct entry *entry = generate();
        tell_debugger(REGISTER, entry);
        SPIN(50000);
        tell_debugger(UNREGISTER, entry);
    }
    return NULL;
}

static void work(long pieces) {
    pthread_t compiler;
    if (pthread_create(&compiler, NULL, compile, (void *)pieces)) exit(1);
    pthread_join(compiler, NULL);
}
