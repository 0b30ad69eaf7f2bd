// Has names that mean something else at a line than outside all classes and functions. Each function is called with 1 to 39.
#include <cstdio>

int limit = 3, count = 4, depth = 5;
namespace settings { int depth = 21; }

struct Base {
    static int limit;
    enum { count = 17 };
};
int Base::limit = 20;

struct Derived : Base {
    static int shift(int turn) {
        return turn + limit + count; // in a static method
    }
};

template <int count> int scale(int turn) {
    return turn * count; // in a template
}

int descend(int turn) {
    using settings::depth;
    return turn + depth; // after using
}

int value_at(const int *pointer) { return *pointer; }

int follow(int turn, const int *pointer) {
    return turn + !pointer; // with a pointer
}

int main() {
    int total = 0;
    for (int turn = 1; turn < 40; turn++)
        total += Derived::shift(turn) + scale<12>(turn) + descend(turn) + follow(turn, turn < 10 ? nullptr : &limit);
    printf("total %d\n", total);
}
