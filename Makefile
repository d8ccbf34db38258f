# Every target does its own set-up, in .venv and build/dev.
PYTHON ?= python3
has_gpu := $(shell nvidia-smi -L 2>/dev/null | grep -m 1 -o ^GPU)
# The GPU in this machine, or else one architecture: enough to check that the CUDA code compiles.
CUDAARCHS ?= $(if $(has_gpu),native,90-real)
# `make test MARKS=` runs the slow tests too.
MARKS ?= not slow
export PATH := $(CURDIR)/.venv/bin:$(PATH)
# So that every checkout shares one compiler cache.
export CCACHE_BASEDIR := $(CURDIR)
# So that a file which is not in the cache is not preprocessed twice.
export CCACHE_DEPEND := 1

build_tools = 'scikit-build-core>=0.11' 'nanobind>=2.4' ninja
install = .venv/bin/pip install --quiet --no-build-isolation -Ccmake.define.CMAKE_CUDA_ARCHITECTURES='$(CUDAARCHS)'

.PHONY: demo test test-torch test-embeddings test-hosts test-install wheel race build lint reference format clean

demo: .venv/ready
	scripts/require g++:g++ cmake:cmake
	$(install) --no-compile -Cbuild-dir=build/demo -Ccmake.define.SHARDWORK_CUDA=$(if $(has_gpu),AUTO,OFF) .
	.venv/bin/shardwork demo

test: build
	ctest --test-dir build/dev --output-on-failure --parallel 2
	.venv/bin/pytest -q -n 2 --dist worksteal -m 'not install and not embeddings and not hosts$(if $(MARKS), and ($(MARKS)))'

# PyPI's PyTorch brings gigabytes of CUDA libraries, so this is conda-forge's. It imports only in its own Python,
# which borrows the packages of .venv.
test-torch: build build/torch/ready
	PYTHONPATH=$(wildcard $(CURDIR)/.venv/lib/python*/site-packages) build/torch/bin/python -m pytest -q -k torch

# Beside scanpy, and on sentences through a model from Hugging Face.
test-embeddings: build
	.venv/bin/pip install --quiet scanpy onnxruntime 'tokenizers<1' huggingface_hub
	.venv/bin/pytest -q -m embeddings

# On three network namespaces, which needs root or user namespaces.
test-hosts: build
	scripts/require ip:iproute2
	.venv/bin/pytest -q -m hosts

# The git URL gives the last commit, and the other routes the working tree.
test-install: build
	scripts/require git:git make:make
	.venv/bin/pytest -q -m install

build: .venv/ready
	scripts/require g++:g++ cmake:cmake ccache:ccache mpirun:openmpi-bin mpicxx:libopenmpi-dev gtest/gtest.h:libgtest-dev
	$(install) -Cbuild-dir=build/dev -Ccmake.define.SHARDWORK_MPI=ON -Ccmake.define.SHARDWORK_TESTS=ON \
		-Ccmake.define.SHARDWORK_BENCHMARKS=ON -Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache \
		-Ccmake.define.CMAKE_CUDA_COMPILER_LAUNCHER=ccache '.[test,lint]'

# MPI stays outside the wheel: it must be the one that mpirun belongs to.
wheel: export PATH := $(CURDIR)/build/wheel/tools/bin:$(PATH)
wheel: build/wheel/tools/ready
	scripts/require g++:g++ mpicxx:libopenmpi-dev
	scripts/build-wheel build/wheel -Ccmake.define.SHARDWORK_MPI=ON
	auditwheel repair --exclude 'libmpi.so.*' --wheel-dir dist build/wheel/*.whl

race:
	scripts/require g++:g++ gtest/gtest.h:libgtest-dev
	$(MAKE) -j $(shell nproc) -f tests/race.mk

sources = git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.hpp' '*.cu' '*.cuh'

lint: build
	scripts/require nanovdb/NanoVDB.h:libnanovdb-dev
	$(sources) | xargs clang-format --dry-run --Werror
	.venv/bin/ruff format --check --quiet .
	.venv/bin/ruff check --quiet .
	.venv/bin/mypy
	$(sources) | python scripts/tidy.py

reference: build
	.venv/bin/python scripts/api_reference.py

format: build
	$(sources) | xargs clang-format -i
	.venv/bin/ruff format --quiet .

clean:
	rm -rf .venv build demo dist

.venv/ready:
	$(PYTHON) -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null \
		|| scripts/require :python3-venv :python3-dev
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(build_tools)
	touch $@

build/torch/ready: .venv/ready
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge 'pytorch=*=cpu_generic*' \
		python=$$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
	touch $@

# The stable ABI that the wheel uses begins with Python 3.12.
pythons = $(PYTHON) python3.12 python3.13 python3.14 $(wildcard $(HOME)/.pyenv/versions/3.1[2-9]*/bin/python3)
wheel_python = $(firstword $(foreach python,$(pythons),\
	$(shell $(python) -c 'import sys; assert sys.version_info >= (3, 12); print(sys.executable)' 2>/dev/null)))

build/wheel/tools/ready:
	$(or $(wheel_python),$(error The wheel is built with Python 3.12 or later: name one with PYTHON=)) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(build_tools) cmake 'auditwheel>=6.2' patchelf
	touch $@
