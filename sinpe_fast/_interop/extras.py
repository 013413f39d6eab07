"""Import optional dependencies, naming the extra that provides one that is missing."""

import contextlib
import re
from collections.abc import Iterator
from types import ModuleType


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


def check_version(module: ModuleType, least: tuple[int, int]) -> None:
    """Refuse an old release. A build from source, such as 2.9.0a0, counts as its release."""
    found = re.match(r"(\d+)\.(\d+)", str(module.__version__))
    if found and tuple(map(int, found.groups())) < least:
        name, needed = module.__name__, ".".join(map(str, least))
        raise ImportError(f"{name} {needed} or later is needed, not {module.__version__}")


def register_dtype(name: str) -> None:
    """Teach NumPy a dtype's name, if it is one that NumPy lacks and we support."""
    if name == "bfloat16":
        with needing("bfloat16"):
            import ml_dtypes  # noqa: F401
