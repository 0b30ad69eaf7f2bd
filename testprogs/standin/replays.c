/* Launches a kernel once on the stand-in driver, and then replays a graph that has it twice. Usage: replays TURNS */
#include <stdlib.h>

void *cuModuleGetFunction(const char *symbol);
int cuLaunchKernel(void *kernel, long turn), cuGraphInstantiateWithFlags(void **replay, void **graph), cuGraphLaunch(void *replay, long turn);

int main(int argc, char **argv) {
    void *each = cuModuleGetFunction("_Z4eachIZ4mainEUliE0_EvT_"), *replay;
    void *graph[] = {each, cuModuleGetFunction("other"), each, NULL};
    if (cuLaunchKernel(each, 1) || cuGraphInstantiateWithFlags(&replay, graph)) return 1;
    for (long turn = 1; turn <= atol(argv[1]); turn++) cuGraphLaunch(replay, turn);
}
