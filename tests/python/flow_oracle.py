"""Exact solutions, and states to start from."""

import numpy as np
from scipy.optimize import brentq

G = 9.81
COMMON_SCHEMES = ["lax-friedrichs", "force", "hll", "hll2", "kp07", "kp07-split"]
GAS_SCHEMES, WATER_SCHEMES = [*COMMON_SCHEMES, "hllc"], [*COMMON_SCHEMES, "waf"]
EVERY_SCHEME = [("euler", scheme) for scheme in GAS_SCHEMES] + [
    ("shallow-water", scheme) for scheme in WATER_SCHEMES
]


def order_of(scheme):
    return 1 if scheme in COMMON_SCHEMES[:3] else 2


def centres(count, low, high):
    return low + (np.arange(count) + 0.5) * (high - low) / count


def gas(rho, u, v, p, gamma=1.4):
    rho, u, v, p = np.broadcast_arrays(rho, u, v, p)
    return np.stack([rho, rho * u, rho * v, p / (gamma - 1) + rho * (u**2 + v**2) / 2]).astype(float)


def water(h, u=0, v=0):
    h, u, v = np.broadcast_arrays(h, u, v)
    return np.stack([h, h * u, h * v]).astype(float)


def pressure(state, gamma=1.4):
    state = state.astype(float)
    return (gamma - 1) * (state[3] - (state[1] ** 2 + state[2] ** 2) / (2 * state[0]))


def turned(state):
    """With x and y exchanged."""
    return state[[0, 2, 1, 3][: len(state)]].transpose(0, 2, 1)


class GasRiemann:
    """Toro's exact solver for gamma 1.4. States are (rho, u, p)."""

    def __init__(self, left, right):
        self.left, self.right = left, right
        self.p = brentq(
            lambda p: self._jump(p, left) + self._jump(p, right) + right[1] - left[1], 1e-9, 1e5, xtol=1e-14
        )
        self.u = left[1] - self._jump(self.p, left)

    @staticmethod
    def _jump(p, side):
        rho, _, outer = side
        if p > outer:
            return (p - outer) / np.sqrt(rho * (1.2 * p + 0.2 * outer))
        return 5 * np.sqrt(1.4 * outer / rho) * ((p / outer) ** (1 / 7) - 1)

    def _density_on_left(self, side, speeds):
        rho, u, outer = side
        sound, ratio = np.sqrt(1.4 * outer / rho), self.p / outer
        if ratio > 1:
            return np.where(
                speeds < u - sound * np.sqrt((6 * ratio + 1) / 7), rho, rho * (6 * ratio + 1) / (ratio + 6)
            )
        return rho * np.clip((5 * sound + u - speeds) / (6 * sound), ratio ** (1 / 7), 1) ** 5

    def density(self, speeds):
        mirrored = self.right[0], -self.right[1], self.right[2]
        return np.where(
            speeds < self.u,
            self._density_on_left(self.left, speeds),
            self._density_on_left(mirrored, -speeds),
        )


def vortex(x, y):
    swirl = 5 / (2 * np.pi) * np.exp((1 - x**2 - y**2) / 2)
    temperature = 1 - swirl**2 / 7
    return gas(temperature**2.5, 1 - swirl * y, 1 + swirl * x, temperature**3.5)


def ritter_depth(speeds, deep):
    return np.clip((2 * np.sqrt(G * deep) - speeds) / 3, 0, np.sqrt(G * deep)) ** 2 / G


def stoker_depth(speeds):
    """For depths 0.005 and 0.001."""
    return np.where(speeds < 0.2099634, np.maximum(ritter_depth(speeds, 0.005), 0.002539357), 0.001)


def thacker(x, y, time):
    """The bed, and the state, of the planar bowl."""
    turn = np.sqrt(2 * G * 0.1)
    bed = 0.1 * (x**2 + y**2 - 1)
    level = 0.05 * (2 * x * np.cos(turn * time) + 2 * y * np.sin(turn * time) - 0.5)
    return bed, water(
        np.maximum(level - bed, 0), -0.5 * turn * np.sin(turn * time), 0.5 * turn * np.cos(turn * time)
    )


def relative_error(values, exact):
    return np.abs(values - exact).sum() / np.abs(exact).sum()
