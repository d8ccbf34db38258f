# Every target does its own set-up, in .venv and build/dev.
PYTHON ?= python3
# The GPU in this machine, or else one architecture: enough to check that the CUDA code compiles.
CUDAARCHS ?= $(if $(shell nvidia-smi -L 2>/dev/null),native,90-real)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

install = .venv/bin/pip install --quiet --no-build-isolation -Cbuild-dir=build/dev \
	-Ccmake.define.CMAKE_CUDA_ARCHITECTURES=$(CUDAARCHS)

.PHONY: demo test build lint format clean

demo: .venv/ready
	scripts/require g++:g++ cmake:cmake
	$(install) .
	.venv/bin/shardwork demo

test: build
	ctest --test-dir build/dev --output-on-failure
	.venv/bin/pytest -q

build: .venv/ready
	scripts/require g++:g++ cmake:cmake mpirun:openmpi-bin mpicxx:libopenmpi-dev gtest/gtest.h:libgtest-dev
	$(install) -Ccmake.define.SHARDWORK_MPI=ON -Ccmake.define.SHARDWORK_TESTS=ON \
		-Ccmake.define.SHARDWORK_BENCHMARKS=ON '.[test,lint]'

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
