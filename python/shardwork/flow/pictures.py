"""Pictures and animations of a flow."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core import InputError, Ranks
from .._files import write_bytes
from .._ranks import is_first, together
from ..formats.plain_text import plot_text
from ..plots import save_figure
from .frames import MEANINGS, bands_of, opened_frames
from .readings import MAPS
from .simulation import Simulation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ANIMATION_SUFFIXES = (".gif", ".webp")
_MOST_PIXELS = 1200
_SHALLOWEST_SHOWN = 1e-3
_LAND_FIELDS = ("bed", "manning", "soil", "infiltrated")
_HAZARD_COLOURS = ("#8fb3e8", "#9fe3e3", "#4fae62", "#c9e36b", "#f5b041", "#d7301f")


class Painter:
    """Draws one field, or "schlieren": the steepness of the density or depth. All calls are collective."""

    def __init__(
        self, simulation: Simulation, field: str | None, ranks: Ranks | None, dry_depth: float | None = None
    ) -> None:
        """Land with no more water than `dry_depth` is shown dry."""
        self._simulation, self._ranks = simulation, ranks
        self._dry_depth = _SHALLOWEST_SHOWN if dry_depth is None else dry_depth
        if not 0 <= self._dry_depth < np.inf:
            raise InputError(f"the dry depth must be 0 or more, not {dry_depth}")
        self._is_schlieren = field == "schlieren"
        self._field = simulation.field_names[0] if field is None or self._is_schlieren else field
        if self._field not in simulation.field_names:
            raise InputError(
                f"there is no field '{field}': use schlieren, {', '.join(simulation.field_names)}"
            )
        self._step = -(-max(simulation.cells) // _MOST_PIXELS)
        self._frames: list[tuple[float, NDArray[Any]]] = []

    def _sample(self, name: str) -> NDArray[Any]:
        return np.concatenate(list(bands_of(self._simulation, name, self._step)))

    def _masked(self, read: Callable[[str], NDArray[Any]]) -> NDArray[Any]:
        """The field, without the dry land."""
        values = read(self._field)
        if not self._simulation.is_flood or self._is_schlieren or self._field in _LAND_FIELDS:
            return values
        depth = read("max_depth" if self._field in MAPS else "h")
        return np.where(depth > self._dry_depth, values, np.nan)

    def sample(self) -> NDArray[Any]:
        return self._masked(self._sample)

    def keep_frame(self) -> None:
        self._frames.append((self._simulation.time, self.sample()))

    def keep_earlier_frames(self, output: Path) -> None:
        with together(self._ranks):
            if is_first(self._ranks):
                with opened_frames(output) as file:
                    if self._field in file.variables and file[self._field].ndim == 3:
                        self._frames = [self._stored_frame(file, frame) for frame in range(len(file["time"]))]

    def _stored_frame(self, file: Any, frame: int) -> tuple[float, NDArray[Any]]:
        return file["time"][frame], self._masked(lambda name: file[name][frame][:: self._step, :: self._step])

    def _shown(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._is_schlieren:
            slopes = [
                np.gradient(values, axis=axis) / self._simulation.cell_size[1 - axis]
                for axis in (0, 1)
                if values.shape[axis] > 1
            ]
            steepness = np.sqrt(sum((slope.astype(float) ** 2 for slope in slopes), np.zeros(values.shape)))
            return np.asarray(np.exp(-15 * steepness / (steepness.max() or 1)))
        return values

    def _figure(self, frames: list[NDArray[Any]], bed: NDArray[Any] | None) -> tuple["Figure", Any]:
        from matplotlib.colors import LightSource, ListedColormap
        from matplotlib.figure import Figure

        simulation = self._simulation
        (west, south), (width, height) = (
            simulation.origin,
            np.multiply(simulation.cells, simulation.cell_size),
        )
        shape = float(np.clip(height / width, 0.15, 3))
        figure = Figure(figsize=(min(8, 6 / shape) + 2, min(8 * shape, 6) + 1), layout="compressed")
        axes = figure.add_subplot(xlabel="x", ylabel="y")
        axes.ticklabel_format(useOffset=False, scilimits=(-4, 9))
        place: dict[str, Any] = {
            "origin": "lower",
            "extent": (west, west + width, south, south + height),
            "aspect": shape * width / height,
        }
        if bed is not None and min(bed.shape) > 1 and np.isfinite(bed).any():
            dx, dy = np.multiply(simulation.cell_size, self._step)
            light = LightSource().hillshade(np.nan_to_num(bed, nan=np.nanmean(bed))[::-1], 2, dx, dy)[::-1]
            axes.imshow(np.where(np.isnan(bed), np.nan, light), cmap="gray", vmin=-0.4, vmax=1.1, **place)
        finite = np.concatenate([frame[np.isfinite(frame)] for frame in frames])
        colours: Any = "gray" if self._is_schlieren else "viridis" if bed is None else "YlGnBu"
        limits = (finite.min(), finite.max()) if finite.size else (0, 1)
        if self._field == "hazard":
            colours, limits = ListedColormap(_HAZARD_COLOURS), (0.5, 6.5)
        image = axes.imshow(
            frames[0], cmap=colours, vmin=limits[0], vmax=limits[1], alpha=1 if bed is None else 0.85, **place
        )
        if not self._is_schlieren:
            meaning, unit = MEANINGS[self._field]
            figure.colorbar(
                image, label=f"{meaning}, {unit}" if simulation.is_flood and unit != "1" else meaning
            )
        return figure, image

    def _bed(self) -> NDArray[Any] | None:
        return self._sample("bed") if self._simulation.is_flood and not self._is_schlieren else None

    def draw(self, path: Path, title: str, envelope: NDArray[Any] | None = None) -> None:
        """The present values, or else an envelope of samples."""
        values, bed = self.sample() if envelope is None else envelope, self._bed()
        title += f", time {self._simulation.time:.6g}" if envelope is None else ", all storms"
        with together(self._ranks):
            if is_first(self._ranks):
                figure, image = self._figure([self._shown(values)], bed)
                image.axes.set_title(plot_text(title))
                save_figure(figure, path)

    def animate(self, path: Path, title: str) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from PIL import Image

        if not self._frames:
            self.keep_frame()
        bed = self._bed()
        with together(self._ranks):
            if not is_first(self._ranks):
                return
            shown = [self._shown(values) for _, values in self._frames]
            figure, image = self._figure(shown, bed)
            canvas: Any = FigureCanvasAgg(figure)
            pictures = []
            for (time, _), values in zip(self._frames, shown, strict=True):
                image.set_data(values)
                image.axes.set_title(f"{plot_text(title)}, time {time:.6g}")
                canvas.draw()
                figure.set_layout_engine("none")
                pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
            film = io.BytesIO()
            pictures[0].save(
                film, path.suffix[1:], save_all=True, append_images=pictures[1:], duration=80, loop=0
            )
            write_bytes(path, film.getbuffer())
