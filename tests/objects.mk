# For builds under a sanitiser, which take only some folders of the library, and never CUDA.
# The including file sets `root`, `out` and `compiler`.

# The objects of these files and folders, by the names that cmake/sources.cmake explains.
cpu_sources = $(shell find $(addprefix $(root)/,$(1)) \( -name '*.cpp' -o -name '*.cu' \) \
	\( ! -name '*_gpu.*' -o -name '*_no_gpu.cpp' \))
objects = $(foreach source,$(patsubst $(root)/%,$(out)/%,$(call cpu_sources,$(1))),\
	$(source).o $(patsubst %,%.avx2.o,$(filter %_simd.cpp,$(source))))

compile = mkdir -p $(@D) && $(compiler) -std=c++20 -fno-strict-aliasing -fopenmp-simd -I$(root)/include -I$(root)/src \
	'-DSHARDWORK_VERSION="0"' $(object_flags) -MMD -MP -x c++ -c $< -o $@

$(out)/%.avx2.o: $(root)/%
	$(compile) -DSHARDWORK_AVX2 -mavx2 -mfma

$(out)/%.o: $(root)/%
	$(compile)

-include $(shell find $(out) -name '*.d' 2>/dev/null)
