# Fuzzes the C++ parsers under AddressSanitizer and UBSan: `make -C tests/fuzz`, or with a target's name.
# It needs clang and its libFuzzer. Each corpus, and any input that fails, is left in build/fuzz.
DURATION ?= 60
root := ../..
out := $(root)/build/fuzz

# Without -fopenmp every loop runs on one thread, so a failure repeats. GCC lends its omp.h and runtime.
compiler := clang++ -std=c++20 -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-strict-aliasing -I$(root)/include -I$(root)/src -isystem $(out) '-D__malloc__(...)=__malloc__' \
	'-DSHARDWORK_VERSION="0"'

objects = $(patsubst $(root)/%.cpp,$(out)/%.o,$(wildcard $(addprefix $(root)/,$(1))))
device := $(filter-out $(call objects,src/device/cuda*.cpp),$(call objects,src/device/*.cpp tests/fuzz/heap_file.cpp))
team := $(filter-out %/nccl.o,$(call objects,src/team/*.cpp src/io/atomic_file.cpp))

.PHONY: all text grid checkpoint
all: text grid checkpoint

text grid checkpoint: %: $(out)/fuzz_%
	mkdir -p $(out)/corpus_$@
	SHARDWORK_NO_AVX2=1 $< $(out)/corpus_$@ $(addprefix -dict=,$(wildcard $@.dict)) -artifact_prefix=$(out)/$@- \
		-max_total_time=$(DURATION) -max_len=512 -len_control=20 -timeout=10 -malloc_limit_mb=64 -print_funcs=0 -verbosity=0 -print_final_stats=1

$(out)/fuzz_text: $(call objects,tests/fuzz/text.cpp src/io/text_*.cpp) $(device)
$(out)/fuzz_grid: $(call objects,tests/fuzz/grid.cpp src/voxels/*.cpp) $(team) $(device)
$(out)/fuzz_checkpoint: $(call objects,tests/fuzz/checkpoint.cpp src/flow/*.cpp src/flow/*/*.cpp) $(team) $(device)
$(out)/fuzz_%:
	$(compiler) -fsanitize=fuzzer $^ -l:libgomp.so.1 -o $@

# The flow's kernels are slow to compile, and hold nothing for a fuzzer to find its way through.
guidance := -fsanitize=fuzzer-no-link
$(out)/src/flow/stepping/step.o: guidance := -O0
$(out)/src/flow/stepping/step_avx2.o: guidance := -O0 -mavx2 -mfma -fno-sanitize=all

$(out)/%.o: $(root)/%.cpp | $(out)/omp.h
	mkdir -p $(@D)
	$(compiler) $(guidance) -MMD -c $< -o $@

$(out)/omp.h:
	mkdir -p $(@D)
	cp $$(g++ -print-file-name=include/omp.h) $@

-include $(wildcard $(out)/*/*/*.d $(out)/*/*/*/*.d)
