// Has variables of every kind at one line, whose values change with each turn. Usage: states TURNS [MODE]
#include <cfenv>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

#define NEVER_INLINED __attribute__((noipa))
// Keeps a variable in its register up to here.
#ifdef __aarch64__
#define FLOAT_REGISTER "w"
#else
#define FLOAT_REGISTER "x"
#endif
#define KEEP(constraint, variable) asm volatile("" : : constraint(variable) : "memory")

enum Phase { WARM, RUN, COOL };
enum class Mode : unsigned char { Slow = 2, Fast = 200 };
struct Base { short depth; };
struct Cell : Base {
    double energy;
    int flag : 3;
    unsigned level : 9;
    union { int whole; unsigned char bytes[4]; };
    Cell *next;
};
struct Pair { long first, second; };

namespace grid {
int width;
double table[3][4];
} // namespace grid
static unsigned long long seed = 88172645463325252;
Phase phase;
Mode mode;
Cell cells[4];
long total;

static long draw(long range) { return (seed ^= seed << 13, seed ^= seed >> 7, seed ^= seed << 17) % (2 * range + 1) - range; }

NEVER_INLINED bool is_late(long turn) { return turn > 2500000; }

NEVER_INLINED void visit(long turn, int count, unsigned mask, signed char tiny, double heat, float ratio, Cell *cell, Pair pair, const int &width) {
    static unsigned short calls;
    calls += 1000;
    long twice = 2 * count + 1;
    KEEP("r", twice);
    total += turn ^ twice; // all variables
    KEEP("r", turn); KEEP("r", count); KEEP("r", mask); KEEP("r", tiny); KEEP(FLOAT_REGISTER, heat); KEEP(FLOAT_REGISTER, ratio); KEEP("r", cell);
    KEEP("r", pair.first); KEEP("r", pair.second); KEEP("r", &width); KEEP("r", twice); KEEP("m", calls);
}

NEVER_INLINED void note(long amount) { total += amount; }

template <class Number> inline __attribute__((always_inline)) void add(Number amount) {
    note(0);
    note(amount); // in each instance
    KEEP("r", amount);
}

struct Solver {
    long steps = 0;
    NEVER_INLINED void advance(long turn, Cell *cell) {
        steps += cell ? 1 : 2; // in a method
    }
};

NEVER_INLINED void peek(long turn, const long *pointer) { KEEP("r", turn); KEEP("r", pointer); }

// The page is readable in the first turns only, and the thread blocks every signal.
static void dangle(long turns) {
    sigset_t all;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, nullptr);
    long *page = (long *)mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long turn = 1; turn <= turns; turn++) {
        if (turn == 5) mprotect(page, 4096, PROT_NONE);
        if (turn == 9) munmap(page, 4096);
        peek(turn, turn % 2 ? page : (long *)(turn << 40));
    }
}

int main(int argc, char **argv) {
    const long turns = atol(argv[1]);
    const std::string way = argc > 2 ? argv[2] : "";
    Solver solver;
    if (way == "dangle") std::thread(dangle, turns).join();
    if (way == "trap-floats") feenableexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW);
    for (long turn = 1; turn <= turns; turn++) {
        Cell *cell = &cells[turn % 4];
        cell->depth = draw(300), cell->energy = draw(40) / 8.0, cell->flag = draw(3), cell->level = draw(999), cell->whole = draw(99999);
        cell->next = &cells[(turn + draw(1) + 4) % 4];
        grid::width = draw(20), grid::table[turn % 3][turn % 4] = turn % 11 ? draw(9) * 0.25 : NAN;
        phase = Phase(turn % 3), mode = turn % 5 ? Mode::Slow : Mode::Fast;
        visit(turn, draw(50), draw(1L << 31), draw(127), draw(1000) / 16.0, draw(30) / 10.0f, cell, {draw(9), draw(1L << 50)}, grid::width);
        add(int(turn)), add(turn), add(short(turn));
        solver.advance(turn, turn % 2 ? cell : nullptr);
        if (way == "wait" && turn == 20)
            for (puts("waiting"), fflush(stdout); access("go", F_OK);) usleep(1000);
        if (way == "read" && turn == 20) printf("read %c\n", (puts("reading"), getchar()));
    }
    if (way == "crash") *(volatile int *)nullptr = 1; // the crash
    printf("total %ld, float exceptions %x\n", total, fetestexcept(FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW));
}
