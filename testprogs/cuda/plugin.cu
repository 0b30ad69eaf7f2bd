// Built as plugin.cubin, for the programs that load it.
extern "C" __global__ void scale(float *cells) { cells[threadIdx.x] *= 2; }
