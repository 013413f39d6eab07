"""Import optional dependencies, naming the extra that provides one that is missing."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wrap the imports that an extra provides."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"cannot import {error.name or extra} ({error}); install sinpe_fast's {extra!r} "
            f'extra: run `pip install ".[{extra}]"` in its checkout'
        ) from error


def register_dtype(name: str) -> None:
    """Teach NumPy a dtype's name, if it is one that NumPy lacks and we support."""
    if name == "bfloat16":
        with needing("bfloat16"):
            import ml_dtypes  # noqa: F401
