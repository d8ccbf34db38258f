# Fuzzes the C++ parsers under AddressSanitizer and UBSan: `make -C tests/fuzz`, or with a target's name.
# It needs clang and its libFuzzer. Each corpus, and any input that fails, is left in build/fuzz.
DURATION ?= 60
root := ../..
out := $(root)/build/fuzz

compiler := clang++ -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: all text grid checkpoint
all: text grid checkpoint

include ../objects.mk

# On one thread, a failure repeats.
text grid checkpoint: %: $(out)/fuzz_%
	mkdir -p $(out)/corpus_$@
	OMP_NUM_THREADS=1 SHARDWORK_NO_AVX2=1 $< $(out)/corpus_$@ $(addprefix -dict=,$(wildcard $@.dict)) -artifact_prefix=$(out)/$@- \
		-max_total_time=$(DURATION) -max_len=512 -len_control=20 -timeout=10 -malloc_limit_mb=64 -print_funcs=0 -verbosity=0 -print_final_stats=1

common := $(filter-out %/mapped_file.cpp.o,$(call objects,src/device src/team src/io tests/fuzz/heap_file.cpp))
$(out)/fuzz_text: $(call objects,tests/fuzz/text.cpp) $(common)
$(out)/fuzz_grid: $(call objects,tests/fuzz/grid.cpp src/voxels) $(common)
$(out)/fuzz_checkpoint: $(call objects,tests/fuzz/checkpoint.cpp src/flow) $(common)
$(out)/fuzz_%:
	$(compiler) -fsanitize=fuzzer $^ -o $@

# The flow's kernels are slow to compile, and hold nothing for a fuzzer to find its way through.
object_flags := -fsanitize=fuzzer-no-link
$(out)/%_simd.cpp.o: object_flags := -O0
$(out)/%.avx2.o: object_flags := -O0 -fno-sanitize=all
