// Launches eight kernels in random order through the driver API, with both launch calls and both kinds of handle.
// Kernel N is named krn_N and is launched only below site<N>, so `scripts/measure kernel-names` can judge each sample.
// With "reload", each kernel is loaded for one launch, so that different kernels get the same handle.
// Usage: driver_launches [SECONDS [THREADS [reload]]]
#include "driver.cuh"
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <thread>
#include <vector>

static float *cells;

// The kernel of plugin.cubin under another name of the same length.
static std::string renamed_plugin(int number) {
    std::ifstream file("plugin.cubin", std::ios::binary);
    std::string image(std::istreambuf_iterator<char>(file), {});
    for (size_t at; (at = image.find("scale")) != image.npos;) image.replace(at, 5, "krn_" + std::to_string(number));
    return image;
}

struct Kernel {
    int number;
    std::string image = renamed_plugin(number);
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
    CUfunction handle = nullptr;

    void load() {
        std::string name = "krn_" + std::to_string(number);
        if (number & 2) {
            check(cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
            check(cuLibraryGetKernel(reinterpret_cast<CUkernel *>(&handle), library, name.c_str()));
        } else {
            check(cuModuleLoadData(&module, image.data()));
            check(cuModuleGetFunction(&handle, module, name.c_str()));
        }
    }

    void unload() {
        check(cuCtxSynchronize());
        check(library ? cuLibraryUnload(library) : cuModuleUnload(module));
    }

    void launch() {
        void *arguments[] = {&cells};
        CUlaunchConfig config = {1, 1, 1, tide::CELLS, 1, 1};
        check(number & 1 ? cuLaunchKernelEx(&config, handle, arguments, nullptr)
                         : cuLaunchKernel(handle, 1, 1, 1, tide::CELLS, 1, 1, 0, nullptr, arguments, nullptr));
    }
};

// All sites have frames of the same size, so each launch finds the remains of the last one in its own stack slots.
template <int Number> void site(Kernel *kernels) { kernels[Number].launch(); }

static void launch_for(double seconds, bool reloads, int seed) {
    void (*const sites[])(Kernel *) = {site<0>, site<1>, site<2>, site<3>, site<4>, site<5>, site<6>, site<7>};
    Kernel kernels[] = {{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}};
    check(cudaFree(nullptr));
    if (!reloads)
        for (Kernel &kernel : kernels) kernel.load();
    std::mt19937 random(seed);
    long launches = 0;
    for (double end = now() + seconds; now() < end; launches++) {
        int number = random() % std::size(sites);
        if (reloads) kernels[number].load();
        sites[number](kernels);
        if (reloads) kernels[number].unload();
    }
    std::printf("launches %ld\n", launches);
}

int main(int argc, char **argv) {
    check(cudaMalloc(&cells, tide::CELLS * sizeof *cells));
    std::vector<std::thread> threads;
    for (int left = argc > 2 ? std::atoi(argv[2]) : 1; left > 0; left--)
        threads.emplace_back(launch_for, argc > 1 ? std::atof(argv[1]) : 5, argc > 3, left);
    for (std::thread &thread : threads) thread.join();
    check(cudaDeviceSynchronize());
}
