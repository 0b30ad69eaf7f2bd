// An iteration that launches all of its kernels through Thrust and cuBLAS. Link it with -lcublas.
// Usage: thrust_solver [STEPS]
#include "work.cuh"
#include <cublas_v2.h>
#include <thrust/device_vector.h>
#include <thrust/fill.h>
#include <thrust/reduce.h>
#include <thrust/transform.h>

constexpr int ORDER = 64;
using Matrix = thrust::device_vector<float>;

struct saxpy {
    float factor;
    __host__ __device__ float operator()(float x, float y) const { return factor * x + y; }
};

static float step(cublasHandle_t blas, const Matrix &weights, Matrix &state, Matrix &product) {
    const float one = 1, zero = 0;
    cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, ORDER, ORDER, ORDER, &one, weights.data().get(), ORDER,
                state.data().get(), ORDER, &zero, product.data().get(), ORDER);
    thrust::transform(product.begin(), product.end(), weights.begin(), state.begin(), saxpy{0.5f});
    thrust::fill(product.begin(), product.end(), 0.0f);
    return thrust::reduce(state.begin(), state.end());
}

int main(int argc, char **argv) {
    cublasHandle_t blas;
    if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) return 1;
    Matrix weights(ORDER * ORDER, 1.0f / ORDER), state(ORDER * ORDER, 1.0f), product(ORDER * ORDER);
    double start = now();
    float sum = 0;
    for (long steps = argc > 1 ? std::atol(argv[1]) : 8000; steps > 0; steps--) sum = step(blas, weights, state, product);
    std::printf("result %g\nloop %.3f\n", sum, now() - start);
}
