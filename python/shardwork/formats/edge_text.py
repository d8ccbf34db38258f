"""The name under which this reader was released."""

from .edges.text import read_text_vertices

__all__ = ["read_text_vertices"]
