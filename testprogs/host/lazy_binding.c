/* The first call of a library's function never leaves the loader, because the code that chooses the function waits for ever.
 * With -DLIBRARY this is the library. */
#ifdef LIBRARY
static volatile int may_choose;

static void nothing(void) {}

static void (*choose(void))(void) {
    while (!may_choose) {}
    return nothing;
}

void chosen(void) __attribute__((ifunc("choose")));
#else
void chosen(void);

static volatile int returns;

__attribute__((noinline)) void inner(void) {
    chosen();
    returns++;
}

__attribute__((noinline)) void outer(void) {
    inner();
    returns++;
}

int main(void) {
    outer();
    return !returns;
}
#endif
