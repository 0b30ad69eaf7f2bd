// Spends its time in the standard library's templates, with a type of its own as their argument.
#include "stopwatch.h"
#include <algorithm>
#include <memory>
#include <vector>

namespace acme {
struct Order { long price; };
}

int main() {
    FOR_CPU_SECONDS(0.2) {
        std::vector<acme::Order> orders(3000);
        for (auto &order : orders) order = *std::make_shared<acme::Order>(acme::Order{std::rand()});
        std::sort(orders.begin(), orders.end(), [](acme::Order a, acme::Order b) { return a.price < b.price; });
    }
}
