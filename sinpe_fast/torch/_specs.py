"""Encodings as JSON text, the one form that can cross a compiled graph's operator call.

Pickled modules hold this text, so its keys are a stored format.
"""

import json
import weakref
from typing import Any

from .. import Rope
from .._backends.float_mode import in_standard_mode
from .._encodings.add import adding
from .._encodings.keywords import AddOptions, Options, Parser
from .._engine.threads import Request
from ._device import DeviceTables

_parse = Parser("SinusoidalEncoding", AddOptions)


class SinusoidSpec:
    def __init__(self, dim: int, options: dict[str, Any]) -> None:
        _, convention, self.request, _ = _parse.parse(options)
        self.operation = adding(convention, dim)
        self.tables = DeviceTables()


class RopeSpec:
    def __init__(self, state: dict[str, Any]) -> None:
        self.rope = Rope.__new__(Rope)
        self.rope.__setstate__(state)
        self.request = Request()
        self.tables = DeviceTables()


# The modules hold the only strong references, so device memory goes when they do.
_live: weakref.WeakValueDictionary[str, SinusoidSpec | RopeSpec] = weakref.WeakValueDictionary()


def keywords(options: Options) -> dict[str, Any]:
    """Return plain keywords that mean what the parsed options do."""
    fields = options.convention._asdict() | options.request._asdict()
    del fields["on_tensors"]
    if fields["frequencies"] is not None:
        del fields["base"], fields["freq_shift"]
    return fields


def of_sinusoid(dim: int, options: Options) -> str:
    return json.dumps({"dim": dim, "options": keywords(options)})


@in_standard_mode
def of_rope(rope: Rope) -> str:
    return json.dumps({"rope": rope.__getstate__()})


@in_standard_mode
def load(spec: str) -> Any:
    found = _live.get(spec)
    if found is None:
        fields = json.loads(spec)
        found = _live[spec] = (
            RopeSpec(fields["rope"]) if "rope" in fields else SinusoidSpec(**fields)
        )
    return found


def load_rope(spec: str) -> RopeSpec:
    found: RopeSpec = load(spec)
    return found
