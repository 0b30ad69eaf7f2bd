// Writes PTX at run time and has the driver compile it. The text differs from run to run, so no cache helps.
// Usage: generated_ptx [MODULES]
#include "driver.cuh"
#include <string>

static std::string generate() {
    std::string ptx = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry mix(.param .u64 out) {\n"
                      ".reg .u64 a, x;\nld.param.u64 a, [out];\nld.global.u64 x, [a];\n";
    for (int line = 0; line < 1500; line++) ptx += "mad.lo.u64 x, x, x, " + std::to_string(long(now() * 1e6) + line) + ";\n";
    return ptx + "st.global.u64 [a], x;\nret;\n}\n";
}

int main(int argc, char **argv) {
    CUmodule module;
    check(cudaFree(nullptr));
    for (long count = argc > 1 ? std::atol(argv[1]) : 4; count > 0; count--) check(cuModuleLoadData(&module, generate().c_str()));
}
