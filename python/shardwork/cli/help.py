"""What `--help` shows besides the options' own texts: examples, and plain words for the values."""

import inspect
import re
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

EXAMPLES = {
    "voxels": ["scan.laz --voxel-size 0.5 -o thinned.laz", "scan.ply --points-per-voxel 8 -o scan.nvdb"],
    "terrain": ["scan.laz --cell-size 1 --z-unit m -o ground.tif"],
    "graph": ["flights.csv --symmetrize --leiden --pagerank -o airports.csv"],
    "knn": ["vectors.npy -k 10 -o knn.npz", "vectors.npy -k 5 --queries new.npy -o hits.csv"],
    "cluster": ["cells.h5ad --dataset obsm/X_pca -o clusters.csv"],
    "flow": ["valley.toml -o flood.nc --plot depth.png", "dam-break --until 1 --animation dam.gif"],
    "info": ["flood.nc"],
    "demo": ["-o pictures"],
}
_VALUE_WORDS = {"Path": "FILE", "int": "N", "float": "NUMBER", "str": "TEXT"}


def _value_word(annotation: Any) -> str | None:
    """None for a choice, whose values Typer lists."""
    kind = str(annotation).partition(", <typer")[0]
    return next((word for name, word in _VALUE_WORDS.items() if re.search(rf"\b{name}\b", kind)), None)


class _PlainHelpOption:
    def get_help_option(self, ctx: Any) -> Any:
        option = super().get_help_option(ctx)  # type: ignore[misc]
        if option:
            option.metavar = ""
        return option


class Group(_PlainHelpOption, TyperGroup):
    pass


class Command(_PlainHelpOption, TyperCommand):
    """Typer would show Python's types, such as <list[Path]>."""

    def __init__(self, name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        parameters = inspect.signature(settings["callback"]).parameters
        examples = [f"shardwork {name} {arguments}" for arguments in EXAMPLES[name]]
        self.short_help = self.help
        paragraphs = [str(self.help)]
        for option in self.params:
            word = _value_word(parameters[str(option.name)].annotation)
            if isinstance(option, TyperArgument):
                option.metavar = option.metavar or word
                option.hidden = True
                paragraphs.append(f"{option.metavar}: {option.help}")
            elif option.metavar is None:
                option.metavar = "" if getattr(option, "is_flag", False) else word
        self.help = "\n\n".join([*paragraphs, "For example:", *examples])
