/* Short parallel regions on all cores, so that every thread waits for one that is stopped or taken off its CPU. */
#include "pace.h"

int main(void) {
    volatile double total = 0;
    AT_ITS_OWN_PACE(500, {
        double sum = 0;
        _Pragma("omp parallel for reduction(+ : sum)")
        for (int i = 0; i < 10000; i++) sum += i * 0.5;
        total += sum;
    })
}
