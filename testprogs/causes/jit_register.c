/* Registers this many pieces of generated code with the debugger. */
#include "then.h"
#include "gdb_jit.h"

static void work(long pieces) {
    while (pieces-- > 0) tell_debugger(REGISTER, generate());
}
