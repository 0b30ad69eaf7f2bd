# Builds the programs that cases.toml runs: make OUT=DIRECTORY host, or cuda.

OUT ?= ../target/testprogs
GPU ?= native
CFLAGS = -O1 -g -Wall -Werror -pthread -fno-inline -fno-builtin
NVCC = cd cuda && nvcc -g -Xcompiler -fdebug-prefix-map=$(CURDIR)/cuda=.
out := $(abspath $(OUT))

causes := $(patsubst causes/%.c,$(out)/%,$(wildcard causes/*.c))
# The plugin is a cubin, and the checks that use the lambdas and the solver build them with flags of their own.
kernels := $(patsubst cuda/%.cu,$(out)/%,$(filter-out cuda/plugin.cu cuda/lambdas.cu cuda/thrust_solver.cu,$(wildcard cuda/*.cu)))

.PHONY: host cuda
host: $(causes) $(addprefix $(out)/,supervisor phases debuggee duty_cycle libhot.so libwide.so wide stripped libstripped.so numbers)
cuda: $(kernels) $(out)/plugin.cubin $(out)/supervisor

$(shell mkdir -p $(out))

$(out)/%: causes/%.c
	$(CC) $(CFLAGS) -Ihost -o $@ $< -ldl

$(out)/%: host/%.c
	$(CC) $(CFLAGS) -o $@ $<

$(out)/libhot.so: host/hot_library.c
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $<

$(out)/stripped: $(out)/phases
	strip -o $@ $<

$(out)/libstripped.so: $(out)/libhot.so
	strip -o $@ $<

$(out)/numbers:
	seq 700000 > $@

# Linking one object many times gives a lot of debug info without a long compilation.
$(out)/wide.o: causes/wide.cpp
	$(CXX) -g -fPIC -fno-eliminate-unused-debug-types -c -o $@ $<

wide_objects = $(foreach copy,$(shell seq 90),$(out)/wide.o)

$(out)/libwide.so: $(out)/wide.o
	@$(CXX) -shared -Wl,--allow-multiple-definition -o $@ $(wide_objects)

$(out)/wide: $(out)/wide.o
	@$(CXX) -Wl,--allow-multiple-definition -o $@ $(wide_objects)

$(out)/%: cuda/%.cu
	$(NVCC) -G -arch=$(GPU) -o $@ $*.cu -lcuda

# Their cases are about waits for the GPU, to which -G would add a cause of its own.
$(addprefix $(out)/,graph long_kernel wait_each_step): $(out)/%: cuda/%.cu
	$(NVCC) -lineinfo -arch=$(GPU) -o $@ $*.cu

$(out)/ptx_only: cuda/ptx_only.cu
	$(NVCC) -gencode arch=compute_75,code=compute_75 -o $@ ptx_only.cu

$(out)/plugin.cubin: cuda/plugin.cu
	$(NVCC) -G -arch=$(GPU) -cubin -o $@ plugin.cu
