// Waits at three lines, after a copy that waits for no kernel. The first two lines each wait for one long kernel. The third
// waits for two short ones, of which smooth takes three quarters of the time.
#include <cstdio>
#include <vector>

__device__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

__global__ void assemble(long long cycles) { spin(cycles); }
__global__ void solve(long long cycles) { spin(cycles); }
__global__ void smooth(long long cycles) { spin(cycles); }
__global__ void restrict_grid(long long cycles) { spin(cycles); }

int main() {
    std::vector<char> host(1 << 30, 1);
    char *device;
    cudaMalloc(&device, host.size());
    cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice);
    for (int step = 0; step < 20; step++) {
        assemble<<<1, 32>>>(40000000);
        cudaDeviceSynchronize();
        solve<<<1, 32>>>(80000000);
        cudaDeviceSynchronize();
        for (int level = 0; level < 50; level++) {
            smooth<<<1, 32>>>(600000);
            restrict_grid<<<1, 32>>>(200000);
        }
        cudaDeviceSynchronize();
    }
    puts(cudaGetErrorString(cudaGetLastError()));
}
