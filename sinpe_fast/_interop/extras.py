"""Optional dependencies: refuse one that is missing or too old, and say what to install."""

import contextlib
import re
import sys
from collections.abc import Iterator

#: The oldest version of each optional library. .ci/neighbours tests with exactly these.
OLDEST = {
    "dask": "2024.8.0",
    "duckdb": "1.4.0",
    "jax": "0.6.0",
    "pandas": "2.2.0",
    "polars": "1.33.1",
    "pyarrow": "15.0.0",
    "pyspark": "3.5.0",
    "scikit-learn": "1.6.0",
    "torch": "2.9.0",
    "transformers": "4.48.0",
}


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


def check_version(package: str, module: str = "") -> None:
    """Refuse an imported package that is too old. A build such as 2.9.0a0 counts as its release."""
    version, needed = str(sys.modules[module or package].__version__), OLDEST[package]
    if _release(version) < _release(needed):
        raise ImportError(f"{package} {needed} or later is needed, not {version}; upgrade it")


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def register_dtype(name: str) -> None:
    """Teach NumPy a dtype's name, if it is one that NumPy lacks and we support."""
    if name == "bfloat16":
        with needing("bfloat16"):
            import ml_dtypes  # noqa: F401
