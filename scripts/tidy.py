"""Runs clang-tidy on the files named on standard input.

CMake's compile commands are nvcc's for much of the code, so the flags are set here. Files that nvcc compiles
for both sides are checked as C++; .cu files, and the headers they include, as CUDA.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def cuda_root() -> Path | None:
    """The folder of the toolkit, which nvcc reports wherever it is linked from."""
    if shutil.which("nvcc") is None:
        return None
    steps = subprocess.run(
        ["nvcc", "--dryrun", "-E", "-x", "cu", os.devnull], capture_output=True, text=True, check=True
    )
    return Path(
        next(line for line in steps.stderr.splitlines() if " TOP=" in line).partition("=")[2]
    ).resolve()


def common_flags(cuda: Path | None) -> list[str]:
    # Clang has no omp.h of its own here, and cannot parse all of GCC's other headers, so that one is lent.
    lent = Path("build/tidy")
    lent.mkdir(parents=True, exist_ok=True)
    shutil.copy(output_of("g++", "-print-file-name=include/omp.h"), lent)
    folders = [
        lent,
        nanobind.include_dir(),
        sysconfig.get_path("include"),
        Path(sysconfig.get_path("purelib"), "warp/native/nanovdb"),
    ]
    folders += output_of("mpicxx", "--showme:incdirs").split()
    folders += [cuda / "include", cuda / "include/cccl"] if cuda else []
    defines = [
        '-DSHARDWORK_VERSION="0"',
        "-DSHARDWORK_MPI",
        "-DOMPI_SKIP_MPICXX",
        "-D__malloc__(...)=__malloc__",
    ]
    return [
        "-fopenmp",
        "-mavx2",
        "-mfma",
        "-Iinclude",
        "-Isrc",
        "-Wall",
        "-Wextra",
        *defines,
        *(f"-isystem{folder}" for folder in folders),
    ]


def main() -> None:
    cuda = cuda_root()
    flags = common_flags(cuda)
    as_cuda = [
        "-xcuda",
        "--cuda-host-only",
        "--cuda-gpu-arch=sm_90",
        f"--cuda-path={cuda}",
        "-nocudalib",
        "-Wno-unknown-cuda-version",
    ]
    languages = {".c": ["-std=c11"], ".cpp": ["-std=c++20"], ".cu": ["-std=c++20", *as_cuda]}
    files = [file for file in map(Path, sys.stdin.read().split()) if file.suffix in languages]
    if cuda is None:
        print("clang-tidy skips the CUDA files: there is no nvcc")
        files = [file for file in files if file.suffix != ".cu" and "cuda" not in file.name]

    def passes(file: Path) -> bool:
        done = subprocess.run(
            ["clang-tidy", "--quiet", file, "--", *flags, *languages[file.suffix]],
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, files)).count(False)
    print(f"clang-tidy: {failures} of {len(files)} files have findings")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
