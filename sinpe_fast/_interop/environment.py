"""Read the environment variables that every call follows."""

import os


def read(name: str) -> str:
    """Return a variable's value, or "" if it is unset.

    For an unset name `os.environ.get` raises and catches twice, which takes a tenth of a short
    call. So we first look in the private dict behind it; without that, we only lose the time.
    """
    known = getattr(os.environ, "_data", None)
    if known is not None and name not in known and name.encode() not in known:
        return ""
    return os.environ.get(name, "")
