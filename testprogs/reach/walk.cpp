// Calls functions that `dbgprof reach` is to count, and prints a sum that shows whether all went right.
// Usage: walk MODE TURNS [THREADS]
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define NEVER_INLINED __attribute__((noipa))

long total;
std::atomic<long> shared_calls;

namespace ns {
NEVER_INLINED void step(long turn) {
    total += turn; // first statement
    total ^= 1;    // second statement
}
template <int Order> NEVER_INLINED void flux(long turn) { total += Order * turn; }
NEVER_INLINED void mix(int turn) { total += turn; }
NEVER_INLINED void mix(double turn) { total += 2 * turn; }
} // namespace ns

NEVER_INLINED void visit() { shared_calls++; }
NEVER_INLINED long load(long *from) { return *from; } // faulting line
NEVER_INLINED long descend(long depth) {
    volatile long local = depth;
    return local < 0 ? 0 : descend(depth + 1) + local;
}
// Its first instructions call, and the exception unwinds through that call.
NEVER_INLINED void fail(long turn) { throw turn; }
NEVER_INLINED long call_at_once(long turn) { return fail(turn), 1; }
// Deleting an object goes through two forms of its destructor.
struct Shape {
    NEVER_INLINED virtual ~Shape() { total++; }
};
NEVER_INLINED void discard(Shape *shape) { delete shape; }
void partly_inlined(long turn) { total += turn; }

// Its loop jumps to its third byte, so only two bytes of its entry can be overwritten.
extern "C" long loop_at_entry(long turns);
asm(".text\n.globl loop_at_entry\n.type loop_at_entry, @function\n"
#ifdef __aarch64__
    "loop_at_entry: mov x1, #0\n1: add x1, x1, #1\n subs w0, w0, #1\n b.gt 1b\n mov x0, x1\n ret\n"
#else
    "loop_at_entry: xor %eax, %eax\n1: inc %eax\n dec %edi\n jg 1b\n ret\n"
#endif
    ".size loop_at_entry, . - loop_at_entry");

static void in_threads(long turns, int count, void (*work)(long)) {
    sigset_t all;
    sigfillset(&all), sigprocmask(SIG_BLOCK, &all, nullptr);
    std::vector<std::thread> threads;
    while (count-- > 0) threads.emplace_back(work, turns);
    for (auto &thread : threads) thread.join();
    total = shared_calls;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    const std::string mode = argv[1];
    const long turns = atol(argv[2]);
    if (mode == "fork" && fork()) {
        int status;
        return wait(&status), WEXITSTATUS(status);
    }
    if (mode == "threads") in_threads(turns, atoi(argv[3]), [](long turns) { while (turns-- > 0) visit(); });
    else if (mode == "looping-threads") in_threads(turns, atoi(argv[3]), [](long turns) { while (turns-- > 0) shared_calls += loop_at_entry(1); });
    else if (mode == "overflow") descend(0);
    else if (mode == "plugin")
        for (long turn = 1; turn <= turns; turn++) {
            void *plugin = dlopen("./plugin.so", RTLD_NOW);
            total += reinterpret_cast<long (*)(long)>(dlsym(plugin, "advance"))(turn);
            dlclose(plugin);
        }
    else
        for (long turn = 1; turn <= turns; turn++) {
            ns::step(turn);
            if (mode == "print") printf("turn %ld\n", turn);
            if (mode == "wait" && turn % 10 == 0)
                for (puts("waiting"), fflush(stdout); access("go", F_OK);) usleep(1000);
            if (mode == "all") {
                ns::flux<3>(turn), ns::flux<4>(turn), ns::mix(int(turn)), ns::mix(double(turn)), partly_inlined(turn);
                discard(new Shape);
                total += loop_at_entry(3) + load(&total) % 2;
                try { call_at_once(turn); } catch (long thrown) { total += thrown; }
            }
        }
    if (mode == "fault") total += load(nullptr);
    if (mode == "abort") abort();
    if (mode == "raise") raise(SIGSEGV);
    if (mode == "trap") raise(SIGTRAP);
    printf("total %ld\n", total);
    return 7;
}
