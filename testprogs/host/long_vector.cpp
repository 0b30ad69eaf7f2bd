// A vector that is slow to show through its pretty-printer.
#include <vector>

int main() {
    std::vector<int> values(40000, 7);
    return values.back() - 7; // look
}
