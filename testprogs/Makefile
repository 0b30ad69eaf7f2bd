# Builds the programs that scripts/measure runs: make OUT=DIRECTORY NAME...
# A CUDA program is built with -g -G, or as NAME-optimized with -O2 -g -lineinfo.

OUT ?= ../target/testprogs
GPU ?= native
CFLAGS = -O1 -g -Wall -Werror -pthread -fno-inline -fno-builtin
NVCC = cd cuda && nvcc --extended-lambda -Xcompiler -fdebug-prefix-map=$(CURDIR)/cuda=.
out := $(abspath $(OUT))
in_out = $(addprefix $(out)/,$(1))

$(shell mkdir -p $(out))

# What the groups of cases/causes.toml and cases/remedies.toml need.
.PHONY: causes-host causes-gpu remedies-host remedies-runtimes remedies-gpu
causes-host: $(call in_out,$(basename $(notdir $(wildcard causes/*.c))) supervisor phases debuggee duty_cycle libhot.so libwide.so wide \
	stripped libstripped.so numbers)
causes-gpu: $(call in_out,supervisor plugin.cubin launch_loop pipeline failing_free failing_peer_access wait_each_step reload_module \
	many_libraries generated_ptx ptx_only long_kernel host_events graph)
remedies-host: $(call in_out,remedies squares deep_threads long_vector open_each llvm_jit.py plugins jit_unlisted wide_indexed \
	libwide_indexed.so reopen_plugin trim_heap)
remedies-runtimes: $(call in_out,Faults.class preempted stripped)
remedies-gpu: $(call in_out,gpu_remedies heat linked.cubin native_code both_codes plugin.cubin ptx_only launch_loop long_kernel \
	then_attach.py train.py cupy_loop.py stopwatch.py)

$(out)/%: causes/%.c
	$(CC) $(CFLAGS) -Ihost -o $@ $< -ldl

$(out)/%: host/%.c
	$(CC) $(CFLAGS) -o $@ $< -ldl

$(out)/%: tools/%.c
	$(CC) $(CFLAGS) -o $@ $<

$(out)/%: reach/%.c
	$(CC) -O2 -g -pthread -o $@ $<

$(out)/%-unoptimized: reach/%.c
	$(CC) -O0 -g -pthread -o $@ $<

$(out)/%.py: python/%.py
	cp $< $@

$(out)/%.py: cuda/%.py
	cp $< $@

$(out)/%.py: tools/%.py
	cp $< $@

# The debugger steps through these.
$(call in_out,squares deep_threads open_each): CFLAGS = -O0 -g -pthread
$(out)/remedies: CFLAGS = -O0 -g -Wall -Werror -pthread -fopenmp
$(out)/cached_simulation: CFLAGS = -O1 -g -pthread
$(out)/paced_openmp: CFLAGS = -O1 -g -fopenmp

$(out)/long_vector: host/long_vector.cpp
	$(CXX) -g -o $@ $<

$(out)/walk: reach/walk.cpp
	$(CXX) -O2 -g -pthread -o $@ $<

$(out)/Faults.class: languages/Faults.java
	javac -d $(out) $<

$(out)/preempted: languages/preempted.go
	go build -o $@ $<

$(out)/libhot.so: host/hot_library.c
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $<

$(out)/plugins: $(out)/libhot.so
	mkdir -p $@ && for number in $$(seq 300); do cp $< $@/$$number.so; done

$(out)/small.so:
	seq 2000 | sed 's/.*/int function_&(int value) { return value + 1; }/' | $(CC) -g -shared -fPIC -xc - -o $@

$(out)/copies: $(out)/small.so
	mkdir -p $@ && for number in $$(seq 60); do cp $< $@/$$number.so; done

$(out)/large.so: $(out)/small.so
	objcopy --dump-section .debug_str=$@.strings $< $@ && truncate -s +40M $@.strings
	objcopy --update-section .debug_str=$@.strings $@

$(out)/stripped: $(out)/phases
	strip -o $@ $<

$(out)/libstripped.so: $(out)/libhot.so
	strip -o $@ $<

$(out)/jit_unlisted: $(out)/jit_register
	objcopy --strip-symbol=__jit_debug_descriptor $< $@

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

$(out)/wide_indexed: $(out)/wide
	cp $< $@ && gdb-add-index $@

$(out)/libwide_indexed.so: $(out)/libwide.so
	cp $< $@ && gdb-add-index $@

$(out)/%: cuda/%.cu
	$(NVCC) -g -G -arch=$(GPU) -o $@ $*.cu -lcuda

$(out)/%-optimized: cuda/%.cu
	$(NVCC) -O2 -g -lineinfo -arch=$(GPU) -o $@ $*.cu $(LIBRARIES)

# The debug info of these programs has their sources in the folder in which they run.
$(out)/%.cu: cuda/%.cu
	ln -sf $(abspath $<) $@

$(out)/%-without-g: cuda/%.cu
	$(NVCC) -G -arch=$(GPU) -o $@ $*.cu

$(out)/thrust_solver-optimized: LIBRARIES = -lcublas
$(out)/stuck_gpu_rank-optimized: LIBRARIES = -DOMPI_SKIP_MPICXX $(filter -I% -L% -l%,$(shell mpicc -show))

# Their cases are about waits for the GPU, to which -G would add a cause of its own.
$(call in_out,graph long_kernel wait_each_step): $(out)/%: cuda/%.cu
	$(NVCC) -g -lineinfo -arch=$(GPU) -o $@ $*.cu

$(out)/ptx_only: cuda/ptx_only.cu
	$(NVCC) -g -gencode arch=compute_75,code=compute_75 -o $@ ptx_only.cu

$(out)/native_code: cuda/ptx_only.cu
	$(NVCC) -g -arch=$(GPU) -o $@ ptx_only.cu

$(out)/both_codes: cuda/ptx_only.cu
	$(NVCC) -g -arch=sm_90 -o $@ ptx_only.cu

$(out)/plugin.cubin: cuda/plugin.cu
	$(NVCC) -g -G -arch=$(GPU) -cubin -o $@ plugin.cu

$(out)/linked.cubin: cuda/plugin.cu
	for name in scale $$(seq -f scale%g 299); do sed s/scale/$$name/ $<; done > $(out)/linked.cu
	nvcc -G -arch=$(GPU) -cubin -o $@ $(out)/linked.cu
