"""Runs clang-tidy on the files named on standard input.

CMake's compile commands are nvcc's for much of the code, so the flags are set here, by the names that
cmake/sources.cmake explains. What nvcc compiles for both sides is checked as C++.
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
    folders = [
        nanobind.include_dir(),
        sysconfig.get_path("include"),
        Path(sysconfig.get_path("purelib"), "warp/native/nanovdb"),
    ]
    folders += output_of("mpicxx", "--showme:incdirs").split()
    folders += [cuda / "include", cuda / "include/cccl"] if cuda else []
    defines = ['-DSHARDWORK_VERSION="0"', "-DSHARDWORK_MPI", "-DOMPI_SKIP_MPICXX"]
    if cuda and any(Path(folder, "nccl.h").exists() for folder in (cuda / "include", "/usr/include")):
        defines.append("-DSHARDWORK_NCCL")
    return [
        "-fopenmp-simd",
        "-mavx2",
        "-mfma",
        "-Iinclude",
        "-Isrc",
        "-Wall",
        "-Wextra",
        *defines,
        *(f"-isystem{folder}" for folder in folders),
    ]


def is_for_cuda_alone(file: Path) -> bool:
    return file.stem.endswith("_gpu") and not file.stem.endswith("_no_gpu")


def checks_of(files: list[Path], cuda: Path | None) -> list[tuple[Path, list[str]]]:
    """Each source, with the flags of its language."""
    as_cpp = ["-xc++", "-std=c++20"]
    as_cuda = [
        "-xcuda",
        "-std=c++20",
        "--cuda-host-only",
        "--cuda-gpu-arch=sm_90",
        f"--cuda-path={cuda}",
        "-nocudalib",
        "-Wno-unknown-cuda-version",
    ]
    checks = []
    for file in files:
        if file.suffix == ".c":
            checks.append((file, ["-std=c11"]))
        elif file.suffix == ".cu" and is_for_cuda_alone(file):
            checks.append((file, as_cuda))
        elif file.suffix in (".cpp", ".cu"):
            checks.append((file, as_cpp))
    # These files' other forms differ in shared headers alone, so one file stands for all.
    for file in [file for file in files if file.name.endswith("_simd.cpp")][-1:]:
        checks += [(file, [*as_cpp, "-DSHARDWORK_AVX2"]), (file, as_cuda)]
    if cuda is None:
        print("clang-tidy skips the CUDA files: there is no nvcc")
        return [(file, flags) for file, flags in checks if flags != as_cuda and not is_for_cuda_alone(file)]
    return checks


def main() -> None:
    cuda = cuda_root()
    flags = common_flags(cuda)
    checks = checks_of([Path(name) for name in sys.stdin.read().split()], cuda)

    def passes(check: tuple[Path, list[str]]) -> bool:
        file, language = check
        done = subprocess.run(
            ["clang-tidy", "--quiet", file, "--", *flags, *language],
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, checks)).count(False)
    print(f"clang-tidy: {failures} of {len(checks)} files have findings")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
