"""The lock held while a backend is imported or compiled."""

import os
import threading

LOADING = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child forked in the middle would inherit Numba's own locks, held for ever.
    os.register_at_fork(
        before=LOADING.acquire, after_in_parent=LOADING.release, after_in_child=LOADING.release
    )
