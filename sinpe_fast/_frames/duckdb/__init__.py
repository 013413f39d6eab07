"""DuckDB relations. A function in their own database gets each source column, and no other."""

from .relations import extend

__all__ = ["extend"]
