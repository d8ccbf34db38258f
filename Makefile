# Every target does its own set-up, in .venv and build/dev.
PYTHON ?= python3
# The GPU in this machine, or else one architecture: enough to check that the CUDA code compiles.
CUDAARCHS ?= $(if $(shell nvidia-smi -L 2>/dev/null),native,90-real)
# `make test MARKS=` runs the slow tests too.
MARKS ?= not slow
export PATH := $(CURDIR)/.venv/bin:$(PATH)

install = .venv/bin/pip install --quiet --no-build-isolation -Cbuild-dir=build/dev \
	-Ccmake.define.CMAKE_CUDA_ARCHITECTURES=$(CUDAARCHS)

.PHONY: demo test test-install race build lint format clean

demo: .venv/ready
	scripts/require g++:g++ cmake:cmake
	$(install) .
	.venv/bin/shardwork demo

test: build
	OMP_WAIT_POLICY=passive ctest --test-dir build/dev --output-on-failure --parallel 2
	OMP_WAIT_POLICY=passive .venv/bin/pytest -q -n 2 --dist worksteal -m 'not install$(if $(MARKS), and ($(MARKS)))'

# The git URL gives the last commit, and the other routes the working tree.
test-install: build
	scripts/require ccache:ccache git:git make:make
	.venv/bin/pytest -q -m install

build: .venv/ready
	scripts/require g++:g++ cmake:cmake mpirun:openmpi-bin mpicxx:libopenmpi-dev gtest/gtest.h:libgtest-dev
	$(install) -Ccmake.define.SHARDWORK_MPI=ON -Ccmake.define.SHARDWORK_TESTS=ON \
		-Ccmake.define.SHARDWORK_BENCHMARKS=ON '.[test,lint]'

# OpenMP's runtime is opaque to ThreadSanitizer, so each shard gets one thread.
race:
	mkdir -p build/race
	ls src/team/*.cpp src/io/atomic_file.cpp src/device/*.cpp tests/cpp/main.cpp tests/cpp/team*.cpp \
		| grep -v -e cuda -e /nccl | xargs -P 2 -I FILE sh -c '$(race_compiler) -c FILE -o build/race/$$(basename FILE).o'
	$(race_compiler) build/race/*.o -lgtest -o build/race/team_tests
	OMP_NUM_THREADS=1 TSAN_OPTIONS=allocator_may_return_null=1 build/race/team_tests --gtest_brief=1 --gtest_filter='-*cuda'

race_compiler = $(CXX) -std=c++20 -O1 -g -fsanitize=thread -fopenmp -Iinclude -Isrc -DSHARDWORK_VERSION=\"0\"
sources = git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.hpp' '*.cu' '*.cuh'

lint: build
	$(sources) | xargs clang-format --dry-run --Werror
	.venv/bin/ruff format --check --quiet .
	.venv/bin/ruff check --quiet .
	.venv/bin/mypy
	$(sources) | python scripts/tidy.py

format: build
	$(sources) | xargs clang-format -i
	.venv/bin/ruff format --quiet .

clean:
	rm -rf .venv build demo

.venv/ready:
	$(PYTHON) -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null \
		|| scripts/require :python3-venv :python3-dev
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet 'scikit-build-core>=0.11' 'nanobind>=2.4' ninja
	touch $@
