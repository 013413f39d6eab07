"""Read the RoPE of a model's config, in old and new spellings, without transformers."""

from .reading import read, read_proven
from .scaling import NEED_LENGTH

__all__ = ["NEED_LENGTH", "read", "read_proven"]
