"""Settings that only stored features, encoders and Dask graphs may still hold."""

import re
from typing import Any


def origin(value: Any) -> Any:
    """Return in ISO form a date that was in bytes, between spaces, or had a three-digit year."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else value
    return re.sub(r"^(?=\d{3}-)", "0", text.strip()) if isinstance(text, str) else value
