// Launches two tiny kernels, three to one, and prints the host time that each one's launches took.
// Usage: launch_loop [STEPS]
#include "work.cuh"

static double in_flux, in_limiter;

static void step(float *cells) {
    double start = now();
    for (int axis = 0; axis < 3; axis++)
        tide::flux<3><<<1, tide::CELLS>>>(cells);
    double between = now();
    tide::limiter<<<1, tide::CELLS>>>(cells);
    in_flux += between - start;
    in_limiter += now() - between;
}

int main(int argc, char **argv) {
    float *cells;
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    check(cudaMemset(cells, 0, tide::CELLS * sizeof *cells));
    step(cells);
    const double loading_modules = in_flux + in_limiter;
    for (long steps = argc > 1 ? std::atol(argv[1]) : 40000; steps > 1; steps--) step(cells);
    print_result(cells);
    report_laps("loop", in_flux + in_limiter - loading_modules);
    std::printf("flux %.3f\nlimiter %.3f\n", in_flux, in_limiter);
}
