"""Runs clang-tidy on the files named on standard input.

CMake's compile commands are nvcc's for much of the code, so the flags are set here, by the names that
cmake/sources.cmake explains. What nvcc compiles for both sides is checked as C++.

Most of a file's time goes to its headers, so the files of a folder are first checked as one text. If that
has a finding, or their private names collide, each is checked alone, and that decides.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind

Check = tuple[Path, list[str]]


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


def checks_of(files: list[Path], cuda: Path | None) -> list[Check]:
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


def groups_of(checks: list[Check]) -> list[list[Check]]:
    """The largest first. Programs stay apart, since each has its own `main`."""
    groups = defaultdict(list)
    for file, language in checks:
        is_program = "int main(" in file.read_text() or "fuzz" in file.parts
        groups[file if is_program else file.parent, *language].append((file, language))
    return sorted(groups.values(), key=len, reverse=True)


def joined_text(files: list[Path]) -> str:
    """Pasted, not included, because some checks look at the main file alone."""
    lines: list[str] = []
    for file in files:
        included = {line for line in lines if line.startswith("#include")}
        lines += [line for line in file.read_text().splitlines() if line not in included]
    return "\n".join(lines)


def findings_in(file: Path, flags: list[str]) -> str | None:
    command = ["clang-tidy", "--quiet", "--config-file=.clang-tidy", str(file), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode == 0 else done.stdout or done.stderr


def count_failures(group: list[Check], common: list[str]) -> int:
    files, flags = [file for file, _ in group], [*common, *group[0][1]]
    if len(files) > 1:
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
            print(joined_text(files), file=joined, flush=True)
            if findings_in(Path(joined.name), [*flags, f"-iquote{files[0].parent}"]) is None:
                return 0
    failures = [findings for file in files if (findings := findings_in(file, flags)) is not None]
    print(*failures, end="", flush=True)
    return len(failures)


def main() -> None:
    cuda = cuda_root()
    flags = common_flags(cuda)
    checks = checks_of([Path(name) for name in sys.stdin.read().split()], cuda)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = sum(pool.map(lambda group: count_failures(group, flags), groups_of(checks)))
    print(f"clang-tidy: {failures} of {len(checks)} files have findings")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
