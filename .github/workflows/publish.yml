# Builds the wheel and the sdist for a tag such as v0.1.0, and publishes them on PyPI.
# PyPI must know this workflow, with the environment "pypi", as a trusted publisher. No token is stored.
name: publish

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    # The wheel runs wherever glibc is as new as it is here.
    container: quay.io/pypa/manylinux_2_28_x86_64
    steps:
      - uses: actions/checkout@v4
      - name: Install nvcc, the header of NCCL, and Open MPI
        run: |
          dnf install -y dnf-plugins-core
          dnf config-manager --add-repo https://developer.download.nvidia.com/compute/cuda/repos/rhel8/x86_64/cuda-rhel8.repo
          dnf install -y cuda-nvcc-13-0 cuda-cudart-devel-13-0 cuda-cccl-13-0 libnccl-devel openmpi-devel
          printf '%s\n' /usr/local/cuda-13.0/bin /usr/lib64/openmpi/bin >> "$GITHUB_PATH"
      - run: make wheel PYTHON=python3.12
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist}

  # On a machine with no GPU and no MPI, in the oldest Python that the wheel serves and in a later one.
  check:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      matrix:
        python: ["3.12", "3.14"]
    container: python:${{ matrix.python }}-slim
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - run: |
          pip install --only-binary=:all: dist/*.whl
          shardwork demo

  publish:
    needs: check
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - uses: pypa/gh-action-pypi-publish@release/v1
