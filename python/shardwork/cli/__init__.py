"""The `shardwork` command."""

import sys
import warnings
from typing import Annotated

import typer

from .. import __version__
from .._core import BudgetError, Error, FileError, InputError
from .._launchers import launched_ranks
from .cluster import cluster
from .common import remark
from .demo import demo
from .flow import flow
from .graph import graph
from .help import Command, Group
from .info import info
from .knn import knn
from .terrain import terrain
from .voxels import voxels

app = typer.Typer(
    help="Point clouds, graphs, nearest neighbours and floods, with the same result on any CPU or GPUs.",
    cls=Group,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print("shardwork", __version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, metavar="", help="Show the version.")
    ] = False,
) -> None:
    pass


for command in (voxels, terrain, graph, knn, cluster, flow, info, demo):
    app.command(cls=Command)(command)

# Typer has no public name for it.
_UsageError = typer.BadParameter.__base__
_USERS_MISTAKE = 2


def main() -> None:
    ranks = None
    try:
        ranks = launched_ranks()
        warnings.showwarning = lambda message, *_, **__: remark(str(message), ranks)
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="shardwork", standalone_mode=False, obj=ranks))
    except (InputError, FileError, BudgetError) as error:
        cause, status = str(error), _USERS_MISTAKE
    except (Error, MemoryError) as error:
        cause, status = str(error) or "out of memory", 1
    except _UsageError as error:  # type: ignore[misc]
        cause, status = error.format_message(), _USERS_MISTAKE
    remark(cause, ranks)
    sys.exit(status)
