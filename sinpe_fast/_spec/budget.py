"""One bound on the bytes in all the caches whose entries can be large.

Only a miss is counted, so a hit costs nothing more. When the entries made since the caches were
last emptied pass the budget, all are emptied, since one may hold what another has dropped.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])

# The docs promise 128 MiB. The rest is for the plans, which are small and bounded by count, and for
# the key of an entry that was being made when the caches were emptied.
_MOST_BYTES = 96 << 20
FLOAT_BYTES = 32  # of a Python float in a tuple

_clears: list[Callable[[], None]] = []
# It has no lock, which a fork could leave held. A race at worst leaves one entry uncounted.
_spent = 0


def on_spent(clear: Callable[[], None]) -> None:
    """Have a cache emptied whenever the budget is spent."""
    _clears.append(clear)


def shared(cached: Function) -> Function:
    """Put an `lru_cache` under the budget. Its function must `charge` for what an entry adds."""
    on_spent(cast(Any, cached).cache_clear)
    return cached


def charge(nbytes: int) -> None:
    """Make room for an entry that is about to be cached."""
    global _spent
    _spent += nbytes
    if _spent > _MOST_BYTES:
        _spent = nbytes
        for clear in _clears:
            clear()
