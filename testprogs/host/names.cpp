// Spends its time in a function that is inlined into a template.
#include "stopwatch.h"

namespace mesh {

__attribute__((always_inline)) inline void relax() { SPIN(5000000); }

template <int Order> __attribute__((noinline)) void smooth(double seconds) {
    FOR_CPU_SECONDS(seconds) relax();
}

} // namespace mesh

int main(int argc, char **) { mesh::smooth<3>(0.15 * argc); }
