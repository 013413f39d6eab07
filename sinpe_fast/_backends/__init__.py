"""The three backends. `contract` says what each must provide; `registry` loads them."""

import importlib

from .float_mode import in_standard_mode

# Python reads a decimal constant in the mode of the moment.
in_standard_mode(importlib.import_module)(f"{__name__}.contract")
