"""Draws computed and measured levels. Arguments: monai_gauges.csv output_ch5-7-9.txt picture.png."""

import sys

import numpy as np
from matplotlib.figure import Figure

computed = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
measured = np.loadtxt(sys.argv[2], skiprows=1)
measured = measured[measured[:, 0] <= computed["time"][-1]]

figure = Figure(figsize=(8, 5.5), layout="constrained")
for column, (name, axes) in enumerate(
    zip(("ch5", "ch7", "ch9"), figure.subplots(3, sharex=True), strict=True), 1
):
    axes.plot(measured[:, 0], measured[:, column], color="0.55", label="measured (CRIEPI)")
    axes.plot(computed["time"], 100 * computed[f"{name}_level"], label="Shardwork")
    axes.set(ylabel=f"{name}, cm", xlim=(5, computed["time"][-1]))
figure.axes[0].legend(loc="upper left")
figure.axes[-1].set_xlabel("time, s")
figure.savefig(sys.argv[3], dpi=100)
