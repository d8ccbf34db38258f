"""`shardwork flow`: case files, frames, pictures, and runs that are stopped and taken up again."""

import csv
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import shardwork as sw
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from shardwork.flow.case_file import load_case
from shardwork.flow.frames import FrameFile
from support import ROOT, figures, refusal

JET = ROOT / "examples" / "jet.toml"


def test_frames_are_the_same_whatever_the_split(device, tmp_path):
    files = tmp_path / "one.nc", tmp_path / "six.nc"
    pictures = "--plot", tmp_path / "jet.png", "--animation", tmp_path / "jet.gif", "--field", "schlieren"
    result = figures(
        "flow", JET, "--cells", 40, 20, "--times", 0.25, "-o", files[0], "--device", "cpu", *pictures
    )
    figures(
        "flow", JET, "--cells", 40, 20, "--times", 0.25, "-o", files[1], "--device", device, "--shards", 6
    )
    assert files[0].read_bytes() == files[1].read_bytes()
    assert Image.open(tmp_path / "jet.gif").n_frames == 7
    assert Image.open(tmp_path / "jet.png").format == "PNG"

    cloud = {"centre": (0.4, 0.5), "radius": 0.15, "rho": 20, "p": 1}
    stream = {"rho": 1.4, "u": 3, "p": 1}
    options = {"cells": (40, 20), "cell_size": 0.05, "scheme": "hllc", "regions": [stream, cloud]}
    simulation = sw.Simulation("euler", boundaries={"west": stream, "east": "outflow"}, **options)
    for engine in "scipy", "netcdf4":
        frames = xr.load_dataset(files[0], engine=engine)
        assert frames.time.values.tolist() == [0, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5]
    assert (frames.rho.dims, frames.rho.units, frames.time.units, frames.scheme) == (
        ("time", "y", "x"),
        "kg m-3",
        "s",
        "hllc",
    )
    assert "Conventions" not in frames.attrs, "CF has no time without a date"
    assert_allclose(frames.x, 0.025 + 0.05 * np.arange(40))
    for frame, moment in enumerate(frames.time.values):
        simulation.advance(moment)
        assert_array_equal([frames[name][frame] for name in ("rho", "rho_u", "rho_v", "E")], simulation.state)
    assert (result["digest"], result["steps"], result["time"], result["totals"]) == (
        simulation.digest,
        simulation.steps,
        0.5,
        simulation.totals(),
    )
    assert figures("info", files[0]).items() >= {"job": "flow", "frames": 7, "cells": [40, 20]}.items()


def test_a_resumed_run_carries_its_output_on(device, tmp_path):
    case = "flow", "dam-break", "--cells", 50, 40, "--every", 0.25
    straight = figures(*case, "-o", tmp_path / "straight.nc")
    output, checkpoint = tmp_path / "resumed.nc", tmp_path / "run.checkpoint"
    figures(*case, "-o", output, "--until", 1, "--checkpoint", checkpoint, "--shards", 3)
    assert figures("info", checkpoint)["time"] == 1
    figures("flow", "--resume", checkpoint, "-o", output, "--until", 2.1)
    resumed = figures(
        "flow", "dam-break", "--resume", checkpoint, "-o", output, "--until", 3, "--device", device
    )
    assert resumed["digest"] == straight["digest"]
    assert output.read_bytes() == (tmp_path / "straight.nc").read_bytes()
    assert "its scheme is kp07-split, and cannot change to hll" in refusal(
        "flow", "--resume", checkpoint, "--scheme", "hll"
    )
    figures("flow", "sod", "--steps", 1, "-o", output)
    assert "another run" in refusal("flow", "--resume", checkpoint, "-o", output)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_whole_frames_and_a_checkpoint(tmp_path, stop):
    output, checkpoint = tmp_path / "run.nc", tmp_path / "run.checkpoint"
    case = ["flow", "kelvin-helmholtz", "--cells", 64, 32, "--every", 0.5]
    interval = 0 if stop == signal.SIGKILL else 1000
    arguments = [
        *case,
        "--until",
        1e5,
        "-o",
        output,
        "--checkpoint",
        checkpoint,
        "--checkpoint-every",
        interval,
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "shardwork", *map(str, arguments)], stderr=subprocess.PIPE
    ) as run:
        while run.poll() is None and not (output.exists() and output.stat().st_size > 200_000):
            time.sleep(0.01)
        run.send_signal(stop)
        assert stop == signal.SIGKILL or b"--resume" in run.stderr.read()
    assert run.returncode in (128 + stop, -signal.SIGKILL)
    frames = xr.load_dataset(output)
    assert frames.rho.min() > 0.3
    end = float(frames.time[-1]) + 2
    figures("flow", "--resume", checkpoint, "-o", output, "--until", end)
    figures(*case, "--until", end, "-o", tmp_path / "straight.nc")
    assert output.read_bytes() == (tmp_path / "straight.nc").read_bytes()


WAIT_FOR_SIGUSR1 = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("ready", flush=True)
print("heard" if signal.sigtimedwait([signal.SIGUSR1], 5) else "nothing")
"""


def mpirun_passes_on_sigusr1():
    command = ROOT / "scripts" / "on-ranks", "1", sys.executable, "-c", WAIT_FOR_SIGUSR1
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGUSR1)
        return "heard" in run.stdout.read()


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGUSR1])
def test_a_signal_to_mpirun_leaves_a_checkpoint_or_a_warning(tmp_path, stop):
    output, checkpoint = tmp_path / "run.nc", tmp_path / "run.checkpoint"
    case = "flow", "kelvin-helmholtz", "--cells", 64, 32, "--every", 0.5, "--device", "cpu"
    launcher = ROOT / "scripts" / "on-ranks", 2, sys.executable, "-m", "shardwork"
    command = *launcher, *case, "--until", 1e5, "-o", output, "--checkpoint", checkpoint
    if stop == signal.SIGUSR1 and not mpirun_passes_on_sigusr1():
        pytest.skip("this mpirun does not pass SIGUSR1 on, even to a program that only waits for it")
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not (output.exists() and output.stat().st_size > 200_000):
            time.sleep(0.01)
        run.send_signal(stop)
        try:
            said = run.communicate(timeout=30)[1]
        except subprocess.TimeoutExpired:
            run.terminate()
            pytest.fail(f"the run did not stop: {run.communicate()[1]}")
    assert ("the launcher has killed the ranks" in said) == (stop == signal.SIGINT)
    if stop == signal.SIGUSR1 or "go on with --resume" in said:
        resumed = sw.Simulation.resume(checkpoint)
        assert resumed.time >= 2
        assert f"stopped the run at time {resumed.time:g}" in said


def test_a_run_that_blows_up_keeps_its_frames(tmp_path):
    case = tmp_path / "blast.toml"
    case.write_text('case = "sod"\n[[region]]\nx = [0.2, 0.21]\nrho = 1\np = 1e36\n')
    assert "after step 1, at time" in refusal("flow", case, "-o", tmp_path / "run.nc")
    assert xr.load_dataset(tmp_path / "run.nc").time.values.tolist() == [0]


def test_a_second_run_cannot_write_into_the_first_ones_file(tmp_path):
    path, simulation = tmp_path / "run.nc", sw.Simulation("bump", cells=(4, 4))
    first, second = FrameFile(path, simulation, None), FrameFile(path, simulation, None)
    first.create({"title": "first", "run": "a"}, "")
    for attempt in lambda: second.create({"title": "second"}, ""), lambda: second.carry_on("a"):
        with pytest.raises(sw.FileError, match="another run is writing"):
            attempt()
    first.append()
    assert figures("info", path).items() >= {"case": "first", "frames": 2}.items()

    path.unlink()  # as when both start at once, and neither finds a file
    second.create({"title": "second"}, "")
    with pytest.raises(sw.FileError, match="another run has replaced"):
        first.append()
    assert figures("info", path).items() >= {"case": "second", "frames": 1}.items()
    assert [each.name for each in tmp_path.iterdir()] == ["run.nc"]


def test_names_stay_text_in_tables_and_pictures(tmp_path):
    case = tmp_path / "$a_b_c$ \\frac.toml"
    gauges = "".join(f'[[gauge]]\nname = "{name}"\nx = 0\ny = 0\n' for name in ("@home", 'a,\\"b\\"\\r'))
    case.write_text(
        f'case = "bump"\nuntil = 0.3\n[grid]\ncells = [4, 4]\n{gauges}[output]\ngauge_every = 0.1'
    )
    pictures = "--plot", tmp_path / "run.png", "--animation", tmp_path / "run.gif"
    figures("flow", case, "-o", tmp_path / "run.nc", "--every", 1, *pictures)
    with (tmp_path / "run_gauges.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header[1::3] == ["'@home_h", 'a,"b"\r_h']
    assert [row[0] for row in rows] == ["0.0", "0.1", "0.2", "0.3"]


def test_a_case_from_an_array(tmp_path):
    state = sw.Simulation("bump", cells=(12, 8)).state
    np.save(tmp_path / "state é.npy", state)
    text = 'equation = "shallow-water"\nuntil = 1\nsides = "periodic"\n[grid]\ncell_size = 2\n'
    text += '[initial]\nfile = "state é.npy"'
    (tmp_path / "CASE.TOML").write_text(text, encoding="utf-8-sig", newline="\r\n")
    expected = sw.Simulation("shallow-water", state, cell_size=2, boundaries="periodic")
    expected.advance(1)
    assert figures("flow", tmp_path / "CASE.TOML")["digest"] == expected.digest


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('case = "sod"\nuntill = 1', "no key 'untill': did you mean 'until'"),
        ('case = "sod"\n[grid]\ncels = [3, 3]', r"\[grid\] has no key 'cels': did you mean 'cells'"),
        ('case = "sod"\n[grid]\nuntil = 1', "belongs above the first table"),
        ('case = "sod"\nuntil = "soon"', "until must be a number"),
        ('case = "sod"\n[region]\nrho = 1', r"write \[\[region\]\]"),
        ('case = "sodd"', "use one of"),
        ('equation = "euler"', r"\[grid\] needs cells"),
        ("until = 1", "give either an equation"),
        ("case = sod", "line 1"),
    ],
)
def test_mistakes_in_a_case_file(tmp_path, text, cause):
    (tmp_path / "case.toml").write_text(text)
    with pytest.raises(sw.InputError, match=rf"case\.toml: .*{cause}"):
        load_case(str(tmp_path / "case.toml"), None, None)


@pytest.mark.usefixtures("mpi")
def test_ranks_write_the_same_file_and_go_past_40000_steps(device, tmp_path):
    case = "flow", "bump", "--cells", 9, 4, "--until", 1e9, "--steps", 40_100
    alone = figures(*case, "-o", tmp_path / "alone.nc", "--device", "cpu")
    saved = "--checkpoint", tmp_path / "run.checkpoint", "--plot", tmp_path / "run.png"
    assert (
        figures(*case, "-o", tmp_path / "ranks.nc", *saved, "--device", "cpu", ranks=2)["digest"]
        == alone["digest"]
    )
    assert (tmp_path / "ranks.nc").read_bytes() == (tmp_path / "alone.nc").read_bytes()
    further = "flow", "--resume", tmp_path / "run.checkpoint", "--steps", 5, "--device", device
    assert figures(*further, ranks=3)["digest"] == figures(*further)["digest"]
