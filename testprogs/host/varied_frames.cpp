// Runs through many kinds of frame until it is killed or its parent ends: templates, virtual calls, callbacks,
// exceptions, alloca and aligned stacks.
#include <algorithm>
#include <alloca.h>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <csignal>
#include <sys/prctl.h>

#define CALLED __attribute__((noinline))

struct Step {
    virtual long run(long size) = 0;
};

struct Text : Step {
    long run(long size) override {
        std::ostringstream text;
        for (long i = 0; i < size; i++) text << "cell " << i * 0.37 << ';';
        return std::regex_replace(text.str(), std::regex("[0-9]+\\.[0-9]"), "x").size();
    }
};

struct Table : Step {
    long run(long size) override {
        std::map<std::string, std::vector<long>> table;
        for (long i = 0; i < 4 * size; i++) table[std::to_string(i % 17)].push_back(i * 7919 % 101);
        for (auto &row : table) std::sort(row.second.begin(), row.second.end(), std::greater<>());
        return table.size();
    }
};

CALLED long with_alloca(long size, const std::function<long()> &next) {
    char *block = static_cast<char *>(alloca(size * 16));
    std::memset(block, 1, size);
    return next() + block[size / 2];
}

CALLED long aligned(long size, Step &step) {
    alignas(64) volatile long cells[32];
    cells[size % 32] = step.run(size);
    return cells[size % 32];
}

CALLED long throwing(long depth) {
    std::string held(40, 'x');
    if (depth == 0) throw std::runtime_error(held);
    return throwing(depth - 1) + held.size();
}

int main() {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Text text;
    Table table;
    std::puts(""), std::fflush(stdout);
    for (volatile long round = 0, sum = 0;; round = round + 1) {
        const long size = 10 + round % 50;
        Step &step = round % 2 ? static_cast<Step &>(text) : table;
        sum = sum + step.run(size) + aligned(size, step) + with_alloca(size, [&] { return step.run(size); });
        try {
            throwing(round % 8);
        } catch (const std::exception &) {
        }
    }
}
