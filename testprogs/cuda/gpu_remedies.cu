// Does one kind of work COUNT times, and prints how long that took. With `attach`, $GDB attaches after it.
// Usage: gpu KIND COUNT [attach]
#include "driver.cuh"
#include <functional>
#include <map>
#include <string>

constexpr int BATCH = 100;

__global__ void add(float *cells, int times) {
    while (times-- > 0) cells[threadIdx.x] += 1;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    long count = std::atol(argv[2]);
    float *cells;
    cudaStream_t stream;
    check(cudaMalloc(&cells, 2 * BATCH * tide::CELLS * sizeof *cells));
    check(cudaStreamCreate(&stream));

    using Work = std::function<void()>;
    auto repeat = [](long times, Work work) { while (times-- > 0) work(); };
    auto in_graph = [&](Work work) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        repeat(BATCH, work);
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&executable, graph));
        repeat(count / BATCH, [&] { check(cudaGraphLaunch(executable, stream)); });
    };
    auto launch = [&](int times) -> Work { return [=] { add<<<1, tide::CELLS, 0, stream>>>(cells, times); }; };
    auto copy = [&](int rows) -> Work {
        size_t size = rows * tide::CELLS * sizeof *cells;
        return [=] { check(cudaMemcpyAsync(cells, cells + BATCH * tide::CELLS, size, cudaMemcpyDeviceToDevice, stream)); };
    };
    auto load = [](const char *file, bool unloads) {
        CUmodule module;
        CUfunction scale;
        check(cuModuleLoad(&module, file));
        check(cuModuleGetFunction(&scale, module, "scale"));
        if (unloads) check(cuModuleUnload(module));
        return module;
    };
    Work fail = [&] { cudaFree(&count), cudaGetLastError(); };
    Work ask = [] { cudaFuncAttributes attributes; check(cudaFuncGetAttributes(&attributes, add)); };
    const std::map<std::string, Work> kinds = {
        {"launches", [&] { repeat(count, launch(1)); }},
        {"launch_graph", [&] { in_graph(launch(1)); }},
        {"fused", [&] { repeat(count / 10, launch(10)); }},
        {"copies", [&] { repeat(count, copy(1)); }},
        {"copy_graph", [&] { in_graph(copy(1)); }},
        {"joined_copies", [&] { repeat(count / 10, copy(10)); }},
        {"failures", [&] { repeat(count, fail); }},
        {"attributes", [&] { repeat(count, ask); }},
        {"reloads", [&] { repeat(count, [&] { load("plugin.cubin", true); }); }},
        {"modules", [&] { repeat(count, [&] { load("plugin.cubin", false); }); }},
        {"linked_module", [&] {
             CUmodule module = load("linked.cubin", false);
             CUfunction scale;
             while (--count > 0) check(cuModuleGetFunction(&scale, module, ("scale" + std::to_string(count)).c_str()));
         }},
    };
    double start = now();
    kinds.at(argv[1])();
    check(cudaStreamSynchronize(stream));
    if (argc > 3 && std::system("${GDB:-cuda-gdb} -nx -batch -p $PPID")) return 1;
    std::printf("loop %.6f\n", now() - start);
}
