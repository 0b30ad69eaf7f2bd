# Builds the programs that cases.toml runs: make OUT=DIRECTORY host, cuda or runtimes.

OUT ?= ../../target/remedies
out := $(abspath $(OUT))
common = $(MAKE) -C .. OUT=$(out) $(addprefix $(out)/,$(1))

.PHONY: host cuda runtimes common_host common_cuda
$(shell mkdir -p $(out))

host: common_host $(addprefix $(out)/,host squares deep_threads long_vector open_each)
	cp llvm_jit.py $(out)
	cd $(out) && mkdir -p plugins && for number in $$(seq 300); do cp libhot.so plugins/$$number.so; done
	cd $(out) && objcopy --strip-symbol=__jit_debug_descriptor jit_register jit_unlisted
	cd $(out) && cp wide wide_indexed && cp libwide.so libwide_indexed.so
	cd $(out) && gdb-add-index wide_indexed && gdb-add-index libwide_indexed.so

common_host:
	+$(call common,libhot.so libwide.so wide stripped jit_register reopen_plugin trim_heap)

cuda: common_cuda $(out)/gpu $(out)/heat $(out)/linked.cubin $(out)/native_code $(out)/both_codes
	cp then_attach.py ../cuda/train.py ../cuda/cupy_loop.py $(out)

common_cuda:
	+$(call common,plugin.cubin ptx_only launch_loop long_kernel)

runtimes:
	javac -d $(out) Faults.java
	go build -o $(out)/preempted preempted.go

$(out)/host: host.c
	$(CC) -O0 -g -Wall -Werror -pthread -fopenmp -I../host -o $@ $< -ldl

$(out)/%: ../sessions/%.c
	$(CC) -g -pthread -o $@ $<

$(out)/%: ../sessions/%.cpp
	$(CXX) -g -o $@ $<

$(out)/gpu: gpu.cu
	nvcc -g -G -arch=native -o $@ $< -lcuda

$(out)/heat: ../sessions/heat.cu
	nvcc -g -G -arch=native -o $@ $<

$(out)/linked.cubin: ../cuda/plugin.cu
	for name in scale $$(seq -f scale%g 299); do sed s/scale/$$name/ $<; done > $(out)/linked.cu
	nvcc -G -arch=native -cubin -o $@ $(out)/linked.cu

$(out)/native_code: ../cuda/ptx_only.cu
	nvcc -g -arch=native -o $@ $<

$(out)/both_codes: ../cuda/ptx_only.cu
	nvcc -g -arch=sm_90 -o $@ $<
