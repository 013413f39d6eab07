"""Encodings as JSON text, the one form that can cross a compiled graph's operator call.

Pickled modules hold this text, so its keys are a stored format.
"""

import functools
import json
import weakref
from typing import Any, NamedTuple

import numpy as np
import torch

from .. import Rope
from .._backends import contract
from .._encodings.add import adding
from .._encodings.keywords import AddOptions, Options, Parser, TableOptions
from .._engine import fill
from .._engine.plans import Kind, Operation
from .._engine.threads import Request
from .._inputs import checks
from .._interop.float_mode import in_standard_mode
from .._spec import conventions
from .device import DeviceTables

_parse = Parser("SinusoidalEncoding", AddOptions)
_encode_options = Parser("encode", TableOptions)


class Constants(NamedTuple):
    """An encoding in plain Python values, which every tracer can read."""

    text: str
    reach: float
    high: tuple[float, ...]
    low: tuple[float, ...]
    #: Of a sinusoid: each channel's place among the cosines, the sines, and a zero after them.
    order: tuple[int, ...] = ()
    # Of a Rope.
    gain: float = 1.0
    axes: tuple[int, ...] = ()
    pairing: int = contract.SIN_COS
    has_rest: bool = False


class Spec:
    dim: int  # the channels of x
    request = Request(on_tensors=True)

    def __init__(self, text: str, sinusoid: conventions.Sinusoid, **more: Any) -> None:
        high, low = (tuple(sinusoid.waves[row].tolist()) for row in (contract.HIGH, contract.LOW))
        self.constants = Constants(text, float(sinusoid.limits.reach), high, low, **more)
        self.text, self.tables = text, DeviceTables()

    def pairs(self, by: str, divide: bool) -> Operation:
        """Return the operation whose table holds the cosine of every pair, then the sine."""
        raise NotImplementedError


class SinusoidSpec(Spec):
    def __init__(self, text: str, dim: int, options: dict[str, Any]) -> None:
        self.dim, self.options = dim, _parse.parse(options)
        convention, self.request = (
            self.options.convention,
            self.options.request._replace(on_tensors=True),
        )
        self._sinusoid = sinusoid = conventions.sinusoid(convention, dim)
        self.operation, count = adding(convention, dim), sinusoid.waves.shape[1]
        sines, cosines = contract.channel_slices(sinusoid.width, sinusoid.layout)
        order = np.full(dim, 2 * count)
        order[cosines], order[sines] = np.arange(sinusoid.width // 2), count + np.arange(count)
        super().__init__(text, sinusoid, order=tuple(order.tolist()))

    def pairs(self, by: str, divide: bool) -> Operation:
        width = 2 * len(self.constants.high)
        whole = self._sinusoid._replace(layout=contract.COS_SIN, width=width, dim=width)
        return Operation(Kind("add", width, width), whole.limits, fill.tabulator(whole))


class RopeSpec(Spec):
    def __init__(self, text: str, state: dict[str, Any]) -> None:
        self.rope = Rope.__new__(Rope)
        self.rope.__setstate__(state)
        self.rotation = rotation = self.rope._rotation
        self.dim, self.pairing = rotation.head_dim, rotation.layout
        more = {"gain": rotation.gain, "axes": rotation.axes or (), "pairing": self.pairing}
        super().__init__(text, rotation.sinusoid, has_rest=self.dim > self.rope.rotary_dim, **more)

    def pairs(self, by: str, divide: bool) -> Operation:
        return self.rotation.operation(by, False, divide)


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


@functools.lru_cache(maxsize=64)
def _kept(dim: int, options: Options) -> tuple[SinusoidSpec, torch.dtype]:
    return load(of_sinusoid(dim, options)), getattr(torch, options.element.dtype.name)


@in_standard_mode
def of_keywords(dim: Any, keywords: dict[str, Any]) -> tuple[SinusoidSpec, torch.dtype]:
    """Return the encoding and the dtype that the arguments of `encode` name."""
    return _kept(checks.width("dim", dim), _encode_options.parse(keywords))
