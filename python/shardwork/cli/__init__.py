"""The `shardwork` command."""

import sys

import typer

from .._core import BudgetError, Error, FileError, InputError
from .._ranks import is_first, launched_ranks
from .demo import demo
from .flow import flow
from .graph import graph
from .info import info
from .knn import knn
from .voxels import voxels

app = typer.Typer(
    help="Large arrays to GPU data structures, with the same bytes on any split of devices.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (voxels, graph, knn, flow, info, demo):
    app.command()(command)

# Typer has no public name for it.
_UsageError = typer.BadParameter.__base__
_USERS_MISTAKE = 2


def main() -> None:
    ranks = None
    try:
        ranks = launched_ranks()
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="shardwork", standalone_mode=False, obj=ranks))
    except (InputError, FileError, BudgetError) as error:
        cause, status = str(error), _USERS_MISTAKE
    except (Error, MemoryError) as error:
        cause, status = str(error) or "out of memory", 1
    except _UsageError as error:  # type: ignore[misc]
        cause, status = error.format_message(), _USERS_MISTAKE
    if is_first(ranks):
        print("shardwork:", " ".join(cause.splitlines()), file=sys.stderr, flush=True)
    sys.exit(status)
