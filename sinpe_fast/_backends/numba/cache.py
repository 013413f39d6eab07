"""Compile a loop through Numba's disk cache, trusting only files that are whole and current.

Numba notices a change in the loop's own file only, and runs damaged machine code unchecked. So
a seal beside its files holds a hash of them, and of every source that the loop is made from.
"""

import contextlib
import hashlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias, cast

import numba
from numba.core.typing import Signature

Loop: TypeAlias = Callable[..., None]

_OPTIONS = {"nogil": True, "error_model": "numpy"}
# This is empty in a frozen or zipped program, which then does without the cache.
_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))


def _through_cache(loop: Loop, signature: Signature, label: str) -> Loop:
    # Numba names its files after the function, so each kernel needs a name of its own.
    name = f"{loop.__name__}_{label}_{sys.implementation.cache_tag}".replace("-", "")
    twin = types.FunctionType(loop.__code__, loop.__globals__, name)
    twin.__qualname__ = name
    kernel = numba.njit(cache=True, **_OPTIONS)(twin)
    folder = Path(kernel.stats.cache_path)

    def files() -> list[Path]:
        return sorted(folder.glob(f"*.{name}-*.nb[ci]"))

    def digest() -> bytes:
        return hashlib.sha256(b"".join((_SOURCES, *map(Path.read_bytes, files())))).digest()

    seal = folder / f"{name}.seal"
    if not seal.exists() or seal.read_bytes() != digest():
        for file in files():
            file.unlink(missing_ok=True)
    kernel.compile(signature)
    kernel.disable_compile()
    if not kernel.stats.cache_hits:
        with contextlib.suppress(OSError):
            seal.write_bytes(digest())
    return cast(Loop, kernel)


def compile_loop(loop: Loop, signature: Signature, label: str) -> Loop:
    if _SOURCES:
        with contextlib.suppress(RuntimeError, OSError):  # no folder can hold the cache
            return _through_cache(loop, signature, label)
    return cast(Loop, numba.njit(signature, **_OPTIONS)(loop))
