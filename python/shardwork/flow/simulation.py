"""A flow that is advanced in time."""

import inspect
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import Array, Chunk, Home, as_array, source_of
from .._core import InputError
from .._execution import Progress, check_progress, count_from, make_execution, number, on_progress, seed_from
from .._gpu_protocols import DlpackArray
from .._ranks import Comm, ranks_of, together
from .._results import RUN_FIGURES, Result
from ..context import Context
from ..formats.shares import reading
from . import options as given
from .doubts import warn_of_classes, warn_of_closed_sides
from .forcing import KINDS, Item, set_forcing, set_losses
from .options import Boundaries, Series
from .partition import whole_grid
from .times import seconds_of, start_of

ANY_STEPS = 2**63 - 1


def _as_array(values: Array, name: str, dimensions: int) -> Array:
    array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else as_array(values)
    if isinstance(array, DlpackArray):
        raise InputError(f"{name} lies on a GPU, and must then be an array of PyTorch, CuPy or JAX")
    if array.ndim != dimensions:
        expected = "(variables, ny, nx)" if dimensions == 3 else "(ny, nx)"
        raise InputError(f"{name} must have the shape {expected}, not {tuple(array.shape)}")
    return array


def is_checkpoint(path: Path) -> bool:
    """Whether a file begins as one. It may still be damaged."""
    with reading(path), path.open("rb") as file:
        return file.peek().startswith(_core.checkpoint_magic())


class Simulation(Result):
    """The Euler equations, with variables rho, rho u, rho v and E, or shallow water, with h, hu and hv.

    `equation` is "euler" or "shallow-water", or the name of a built-in case, whose settings are then the
    defaults. Row 0 is the southernmost. A side is "wall" (the default), "periodic", "outflow", or a fixed
    state such as {"rho": 1, "u": 2, "p": 1}. Such an `initial` state fills the grid, and `regions` are
    painted over it, in order.

    A `bed` (NaN for NODATA), `manning`, an initial `level`, `rain` in mm/h, `inflows`, or a side that is
    "open" or {"level": ...} makes shallow water a flood, in metres and seconds. The times of a series may be
    dates: time 0 is then `start`, by default the earliest of them.

    Each of a flood's `inflows`, `levels`, `outlets`, `sections`, `weirs`, `culverts` and `pumps` is a mapping
    with a "point", "line", "polygon" or "geometry", and the keys that docs/flood-studies.md lists. `losses`
    is one mapping, or several with an array `soil` of places in that list. `coarsen` computes on cells of so
    many pixels a side, which know the terrain within them; all arrays stay those of the pixels.

    Under MPI arrays hold this rank's `subdomain`, and all but the plain attributes are collective.
    """

    def __init__(
        self,
        equation: str,
        state: Array | None = None,
        *,
        cell_size: float | tuple[float, float] | None = None,
        boundaries: Boundaries | None = None,
        scheme: str | None = None,
        gamma: float | None = None,
        gravity: float | None = None,
        cfl: float | None = None,
        theta: float | None = None,
        cells: tuple[int, int] | None = None,
        origin: tuple[float, float] | None = None,
        dtype: Any = None,
        initial: Mapping[str, float] | None = None,
        regions: Sequence[Mapping[str, Any]] = (),
        seed: int = given.DEFAULT_SEED,
        bed: Array | None = None,
        manning: float | Array = given.DEFAULTS.manning,
        level: float | None = None,
        rain: Series | None = None,
        inflows: Sequence[Item] = (),
        levels: Sequence[Item] = (),
        outlets: Sequence[Item] = (),
        sections: Sequence[Item] = (),
        weirs: Sequence[Item] = (),
        culverts: Sequence[Item] = (),
        pumps: Sequence[Item] = (),
        rain_grid: Item | None = None,
        losses: Item | Sequence[Item] | None = None,
        soil: Array | None = None,
        coarsen: int = given.DEFAULTS.coarsen,
        hazard: bool = given.DEFAULTS.records_hazard,
        nodata: Literal["wall", "outlet"] = given.DEFAULT_NODATA,
        arrival_depth: float | None = None,
        start: datetime | np.datetime64 | str | None = None,
        device: str = "auto",
        shards: int | None = None,
        memory: int | str | None = None,
        comm: Comm = None,
        context: Context | None = None,
        progress: Progress | None = None,
    ) -> None:
        ranks = ranks_of(comm, context)
        forcing = {
            "rain": rain,
            "rain_grid": rain_grid,
            "inflows": inflows,
            "levels": levels,
            "outlets": outlets,
        }
        forcing |= {"sections": sections, "weirs": weirs, "culverts": culverts, "pumps": pumps}
        with together(ranks):
            planes = [] if state is None else list(_as_array(state, "the state", 3))
            beds = [] if bed is None else [_as_array(bed, "the bed", 2)]
            frictions = [] if np.ndim(manning) == 0 else [_as_array(manning, "manning", 2)]
            soils = [] if soil is None else [_as_array(soil, "the soil", 2)]
            # The array that sets the shape, the precision and the home.
            model: Array = (*planes, *beds, None)[0]
            cells = None if cells is None else given.cell_counts(cells)
            options, fields = _core.FlowOptions(), _core.FlowFields()
            if equation in _core.flow_case_names():
                case = _core.flow_case(
                    equation, cells or (model.shape[::-1] if planes and not ranks else None)
                )
                options, cells = case.options, given.cell_counts(case.options.cells)
                fields = fields if planes else case.fields
            else:
                options.equation = given.equation_named(equation, _core.flow_case_names())
            if cells is None and model is None:
                raise InputError("give a state, a bed, or the count of cells")

            if dtype is not None:
                options.is_double = given.is_double(dtype)
            elif model is not None:
                options.is_double = not str(model.dtype).endswith(("float32", "float16", "f4"))
            given.set_geometry(options, cell_size, origin, nodata)
            given.set_constants(options, gamma=gamma, gravity=gravity, cfl=cfl, theta=theta)
            given.set_constants(options, arrival_depth=arrival_depth, manning=None if frictions else manning)
            start_date = start_of(start, [boundaries, forcing])
            options.start = start_date.isoformat() if start_date else ""
            given.set_sides(options, {} if boundaries is None else boundaries)
            options.scheme = options.scheme if scheme is None else str(scheme).lower()
            options.coarsen, options.records_hazard = given.coarsening(coarsen), bool(hazard)
            set_losses(options, losses)
            fields.seed = seed_from(seed)
            fields.level = None if level is None else number(level, "level")
            sources = [source_of(map(Chunk, arrays)) for arrays in (planes, beds, frictions, soils)]
            check_progress(progress)
            execution = make_execution(device, shards, memory, ranks, None, context)
        options.cells = cells or whole_grid(model.shape, ranks, options.coarsen)
        with together(ranks):
            set_forcing(options, forcing)
            fields.regions += [] if initial is None else [given.region(initial, options, "the initial state")]
            fields.regions += [
                given.region(each, options, f"region {count}") for count, each in enumerate(regions, 1)
            ]
        with on_progress(progress):
            started = _core.start_simulation(
                options, fields, sources[0], sources[1], sources[2], sources[3], execution
            )
        self._adopt(started, Home.of(model), ranks, progress)
        if self.is_flood:
            warn_of_classes(frictions[0] if frictions else options.manning)
            warn_of_closed_sides(self)

    def _adopt(
        self, simulation: _core.Simulation, home: Home, ranks: _core.Ranks | None, progress: Progress | None
    ) -> None:
        super().__init__(simulation.report)
        self._home, self._ranks = home, ranks
        self._progress = progress  # not in C++, where the garbage collector could not see a cycle through it
        self.context = Context._of(simulation.context)
        options = simulation.options
        self.equation = options.equation.name.replace("_", "-")
        self.scheme, self.dtype = options.scheme, np.dtype(np.float64 if options.is_double else np.float32)
        self.cells, self.cell_size, self.origin = (
            tuple(options.cells),
            tuple(options.cell_size),
            tuple(options.origin),
        )
        self.field_names = tuple(simulation.field_names)
        self.variable_names = self.field_names[: simulation.variables]
        self.coarsen = options.coarsen
        self.is_flood = "bed" in self.field_names
        self.note, self.start = simulation.note, given.start_date(options)
        self._native = simulation

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _FIXED_OPTIONS and hasattr(self, "_native"):
            advice = f"call set_forcing({name}=...)" if name in _FORCING else "make a new Simulation"
            raise AttributeError(f"{name} cannot be assigned: {advice}")
        super().__setattr__(name, value)

    @classmethod
    def resume(
        cls,
        checkpoint: str | PathLike[str],
        *,
        like: Array | None = None,
        device: str = "auto",
        shards: int | None = None,
        memory: int | str | None = None,
        comm: Comm = None,
        context: Context | None = None,
        progress: Progress | None = None,
    ) -> "Simulation":
        """Carry on from `save`, on any split, to the same bytes. Arrays come in NumPy, or as `like` does."""
        ranks = ranks_of(comm, context)
        with together(ranks):
            check_progress(progress)
            execution = make_execution(device, shards, memory, ranks, None, context)
        resumed = cls.__new__(cls)
        with on_progress(progress):
            resumed._adopt(_core.resume_simulation(checkpoint, execution), Home.of(like), ranks, progress)
        return resumed

    def __repr__(self) -> str:
        size = f"{self.cells[0]} x {self.cells[1]}"
        return f"<Simulation: {self.equation}, {self.scheme}, {size}, time {self.time:g}, on {self.device}>"

    @property
    def time(self) -> float:
        """The seconds since the start."""
        return self._native.time

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        return self._native.steps

    @property
    def digest(self) -> str:
        """A fingerprint of the state and a flood's records: the same on any device and split."""
        return self._native.digest()

    @property
    def state(self) -> Array:
        """A copy of the conserved variables, (variables, ny, nx). It can be assigned another state."""
        count = len(self.variable_names)
        rows = self._home.wrap(self._native.fields(0, count, self._home.gpu))
        return rows.reshape(count, -1, rows.shape[1])

    @state.setter
    def state(self, state: Array) -> None:
        with together(self._ranks):
            source = source_of(map(Chunk, _as_array(state, "the state", 3)))
        self._native.set_state(source)

    def set_forcing(self, *, boundaries: Boundaries | None = None, **forcing: Any) -> None:
        """Replace any of the forcing from now on. Times still count from the start.

        It takes `rain`, `rain_grid`, `inflows`, `levels`, `outlets`, `sections`, `weirs`, `culverts` and
        `pumps`, and new levels or states for `boundaries`.
        """
        with together(self._ranks):
            options = self._native.options
            given.set_sides(options, {} if boundaries is None else boundaries)
            set_forcing(options, forcing)
        self._native.set_forcing(options)

    def flows(self) -> dict[str, float]:
        """The m3/s through each level, outlet, structure and section in the last step, by name."""
        return dict(zip(_core.flow_names(self._native.options), self._native.flows(), strict=True))

    def _number_of(self, field: str) -> int:
        if field not in self.field_names:
            raise InputError(f"there is no field '{field}': there are {', '.join(self.field_names)}")
        return self.field_names.index(field)

    def field(self, name: str) -> Array:
        """A copy of one of `field_names`, (ny, nx). Levels and arrival times are NaN on dry land."""
        return self._home.wrap(self._native.fields(self._number_of(name), 1, self._home.gpu))

    def gather(self, name: str, rows: range, columns: range | None = None) -> NDArray[Any]:
        """Any cells of a field, for the first rank. Others get no rows."""
        columns = range(self.cells[0]) if columns is None else columns
        corners = columns.start, columns.stop, rows.start, rows.stop
        return self._native.gather(self._number_of(name), corners).numpy(False)[:: rows.step, :: columns.step]

    def totals(self) -> dict[str, float]:
        """The integral of each conserved variable over the domain."""
        return dict(zip(self.variable_names, self._native.totals(), strict=True))

    def ledger(self) -> dict[str, float]:
        """A flood's volumes: initial, in, out, stored, and the error that those leave unexplained.

        With losses or gridded rain it also has "rain", a part of "in", and "lost", to the ground.
        """
        if (volumes := self._native.ledger()) is None:
            raise InputError("only a flood keeps a ledger")
        return {
            "initial": volumes.initial,
            "in": volumes.entered,
            "out": volumes.left,
            "stored": volumes.stored,
            "error": volumes.error,
        } | (
            {"rain": volumes.rain, "lost": volumes.lost}
            if _core.itemizes_ledger(self._native.options)
            else {}
        )

    def settings(self) -> dict[str, Any]:
        """What decides the result, besides the arrays and the forcing."""
        options = self._native.options
        physics = (
            ("gamma",)
            if self.equation == "euler"
            else ("manning",) * (self.is_flood and "manning" not in self.field_names)
        )
        subgrid = ("coarsen",) * (self.coarsen > 1)
        return {
            "equation": self.equation,
            "scheme": self.scheme,
            "precision": self.dtype.name,
            "cells": list(self.cells),
            "cell_size": list(self.cell_size),
            "origin": list(self.origin),
            "sides": " ".join(side.kind.name for side in options.sides),
        } | {name: getattr(options, name) for name in (*physics, "gravity", "cfl", "theta", *subgrid)}

    def figures(self) -> dict[str, Any]:
        """What the command line prints."""
        settings = self.settings()
        return {name: settings[name] for name in ("equation", "scheme", "precision", "cells")} | {
            "coarsen": settings.get("coarsen"),
            "start": self.start and self.start.isoformat(),
            "steps": self.steps,
            "time": self.time,
            "totals": self.totals(),
            "ledger": self.ledger() if self.is_flood else None,
            "digest": self.digest,
        }

    def advance(self, until: Any = None, *, steps: int | None = None) -> None:
        """Go on to the time `until`, or by `steps` steps: whichever comes first.

        Only `until` shortens a step. It is seconds or a duration since the start, or a date. Ctrl-C, or an
        exception from `progress`, stops it between two steps, and it can go on from there.
        """
        end, count = self._end_of(until, steps)
        with on_progress(self._progress):
            self._native.advance(end, count)
        self._read_report()

    def _end_of(self, until: Any, steps: int | None) -> tuple[float, int]:
        with together(self._ranks):
            end = math.inf if until is None else seconds_of(until, self.start, "until")
            return end, ANY_STEPS if steps is None else count_from(steps, "steps")

    def _read_report(self) -> None:
        super().__init__(self._native.report)

    def save(self, checkpoint: str | PathLike[str], note: str = "") -> None:
        """Write a checkpoint, atomically. The resumed simulation has this `note`."""
        self._native.save(checkpoint, note)


_FIXED_OPTIONS = inspect.signature(Simulation).parameters.keys() - {"state", *RUN_FIGURES}
_FORCING = {"rain", "rain_grid", "boundaries", *(f"{kind}s" for kind in KINDS)}
