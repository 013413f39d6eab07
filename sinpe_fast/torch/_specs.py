"""Encodings as JSON text, the one form that can cross a compiled graph's operator call.

Pickled modules hold this text, so its keys are a stored format.
"""

import json
import weakref
from typing import Any

import numpy as np

from .. import Rope
from .._backends import contract
from .._backends.float_mode import in_standard_mode
from .._encodings.add import adding
from .._encodings.keywords import AddOptions, Options, Parser
from .._engine import fill
from .._engine.apply import Kind, Operation
from .._engine.threads import Request
from .._spec import conventions
from ._device import DeviceTables

_parse = Parser("SinusoidalEncoding", AddOptions)


class Spec:
    """An encoding, with its constants as plain Python values, which every tracer can read."""

    dim: int  # the channels of x
    request = Request(on_tensors=True)
    gain = 1.0
    axes: tuple[int, ...] | None = None

    def __init__(self, text: str, sinusoid: conventions.Sinusoid) -> None:
        self.text, self.reach, self.tables = text, sinusoid.limits.reach, DeviceTables()
        self.high = tuple(sinusoid.waves[contract.HIGH].tolist())
        self.low = tuple(sinusoid.waves[contract.LOW].tolist())

    def pairs(self, by: str, backward: bool, divide: bool) -> Operation:
        """Return the operation whose table holds the cosine of every pair, then the sine."""
        raise NotImplementedError


class SinusoidSpec(Spec):
    def __init__(self, text: str, dim: int, options: dict[str, Any]) -> None:
        _, convention, request, _ = _parse.parse(options)
        self.dim, self.options, self.request = dim, options, request._replace(on_tensors=True)
        self._sinusoid = sinusoid = conventions.sinusoid(convention, dim)
        super().__init__(text, sinusoid)
        self.operation, count = adding(convention, dim), len(self.high)
        sines, cosines = contract.channel_slices(sinusoid.width, sinusoid.layout)
        order = np.full(dim, 2 * count)
        order[cosines], order[sines] = np.arange(sinusoid.width // 2), count + np.arange(count)
        #: Each channel's place among the cosines, the sines, and a zero after them.
        self.order = tuple(order.tolist())

    def pairs(self, by: str, backward: bool, divide: bool) -> Operation:
        width = 2 * len(self.high)
        whole = self._sinusoid._replace(layout=contract.COS_SIN, width=width, dim=width)
        return Operation(Kind("add", width, width), whole.limits, fill.tabulator(whole))


class RopeSpec(Spec):
    def __init__(self, text: str, state: dict[str, Any]) -> None:
        self.rope = Rope.__new__(Rope)
        self.rope.__setstate__(state)
        self.rotation = rotation = self.rope._rotation
        super().__init__(text, rotation.sinusoid)
        self.gain, self.axes, self.pairing = rotation.gain, rotation.axes, rotation.layout
        self.dim, self.has_rest = rotation.head_dim, rotation.head_dim > rotation.sinusoid.width

    def pairs(self, by: str, backward: bool, divide: bool) -> Operation:
        return self.rotation.operation(by, backward, divide)


# The modules hold the only strong references, so device memory goes when they do.
_live: weakref.WeakValueDictionary[str, Spec] = weakref.WeakValueDictionary()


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
def load(text: str) -> Any:
    found = _live.get(text)
    if found is None:
        fields = json.loads(text)
        found = _live[text] = (
            RopeSpec(text, fields["rope"]) if "rope" in fields else SinusoidSpec(text, **fields)
        )
    return found
