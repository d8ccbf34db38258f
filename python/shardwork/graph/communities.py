"""What Leiden's method finds."""

from .. import _core
from .._arrays import Array, Home
from .._results import Result


class Communities(Result):
    """Connected communities, numbered from 0 by descending size and then by their smallest labels."""

    def __init__(self, found: _core.Communities, home: Home) -> None:
        super().__init__(found.report)
        self.membership: Array = home.take(found.membership, flat=True)
        """int64: each vertex's community. Under MPI, of this rank's vertices."""
        self.sizes: Array = home.take_slice(found.sizes)
        self.count = found.count
        self.modularity = found.modularity
        """At the resolution that was asked for."""
        self.digest = found.digest

    def __repr__(self) -> str:
        return f"<Communities: {self.count:,}, modularity {self.modularity:.4f}>"
