"""Encodings as JSON text, the one form that can cross a compiled graph's operator call.

Pickled modules hold this text, so its keys are a stored format.
"""

import json
import weakref
from typing import Any, NamedTuple

import numpy as np
import torch

from .._backends import contract
from .._caches import cached
from .._engine.tables import SinusoidTable
from .._inputs import checks, dtypes
from .._inputs.execution import Execution
from .._inputs.placement import POSITIONS, SHIFT, Role
from .._interop.float_mode import in_standard_mode
from .._spec import conventions, presets, rope_settings
from .._spec.conventions import Convention, Sinusoid
from .._spec.rope_settings import RopeSettings
from ..rope import Rope

#: torch's dtype for each element code.
DTYPES = {code: getattr(torch, name) for name, code in dtypes.CODES.items()}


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


def _constants(text: str, sinusoid: Sinusoid) -> Constants:
    high, low = (tuple(sinusoid.waves[row].tolist()) for row in (contract.HIGH, contract.LOW))
    return Constants(text, float(sinusoid.limits.reach), high, low)


class Spec:
    """An encoding, ready for every route."""

    constants: Constants
    roles: tuple[Role, ...] = (POSITIONS,)
    backend: str | None = None
    threads: int | None = None

    def __init__(self, text: str, dim: int) -> None:
        self.text, self.dim = text, dim

    def execution(self) -> Execution:
        return Execution.parse(self.backend, self.threads, in_module=True)

    def role(self, name: str) -> Role:
        """Return the role that an operator's `by` names."""
        roles = {role.name: role for role in self.roles}
        return roles[checks.choice("by", name, roles)]

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        """Return a table that holds the cosine of every pair, and then the sine."""
        raise NotImplementedError


class SinusoidSpec(Spec):
    def __init__(self, text: str, dim: int, options: dict[str, Any]) -> None:
        super().__init__(text, dim)
        self.backend, self.threads = options.pop("backend"), options.pop("threads")
        self.convention = Convention().override(**options)
        self.sinusoid = sinusoid = conventions.sinusoid(self.convention, dim)
        self.table, count = SinusoidTable(sinusoid), sinusoid.waves.shape[1]
        self.radians = sinusoid.waves[contract.HIGH] * contract.TWO_PI
        self.channels = sines, cosines = contract.channel_slices(sinusoid.width, sinusoid.layout)
        order = np.full(dim, 2 * count)
        order[cosines], order[sines] = np.arange(sinusoid.width // 2), count + np.arange(count)
        self.constants = _constants(text, sinusoid)._replace(order=tuple(order.tolist()))

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        return SinusoidTable(self.sinusoid.whole_pairs(contract.COS_SIN))


class RopeSpec(Spec):
    def __init__(self, text: str, settings: RopeSettings) -> None:
        super().__init__(text, settings.head_dim)
        self.rope = Rope._of(settings)
        self.rotary = rotary = self.rope._rotary
        self.roles = (POSITIONS, SHIFT, rotary.points) if rotary.points else (POSITIONS, SHIFT)
        self.constants = _constants(text, rotary.sinusoid)._replace(
            gain=settings.gain,
            axes=settings.axes or (),
            pairing=rotary.pairing,
            has_rest=settings.head_dim > settings.rotary_dim,
        )

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        return self.rotary.operation(role, divide=divide).table


# An operator gets only the text, and finds here the spec that its module holds.
_live: weakref.WeakValueDictionary[str, Spec] = weakref.WeakValueDictionary()


@in_standard_mode
def load(text: str) -> Spec:
    if (found := _live.get(text)) is None:
        fields = json.loads(text)
        if "rope" in fields:
            found = RopeSpec(text, rope_settings.from_state(fields["rope"]))
        else:
            found = SinusoidSpec(text, fields["dim"], fields["options"])
        _live[text] = found
    return found


def load_sinusoid(text: str) -> SinusoidSpec:
    if not isinstance(found := load(text), SinusoidSpec):
        raise ValueError(f"spec is a Rope's, but this operator needs a sinusoid's: {text}")
    return found


def load_rope(text: str) -> RopeSpec:
    if not isinstance(found := load(text), RopeSpec):
        raise ValueError(f"spec is a sinusoid's, but this operator needs a Rope's: {text}")
    return found


def options(convention: Convention, backend: Any, threads: Any) -> dict[str, Any]:
    """Check the execution keywords, and return all the keywords of `table` as plain values."""
    checked = Execution.parse(backend, threads)
    return convention.keywords() | {"backend": backend, "threads": checked.threads}


def of_sinusoid(dim: int, convention: Convention, backend: Any, threads: Any) -> SinusoidSpec:
    return load_sinusoid(json.dumps({"dim": dim, "options": options(convention, backend, threads)}))


@in_standard_mode
def of_rope(settings: RopeSettings) -> RopeSpec:
    return load_rope(json.dumps({"rope": settings.state()}))


_recent = cached(of_sinusoid)  # for `encode`, whose specs no module holds


@in_standard_mode
def of_keywords(
    dim: Any, dtype: Any, backend: Any, threads: Any, preset: Any, **changes: Any
) -> tuple[SinusoidSpec, torch.dtype]:
    """Return the encoding and the dtype that the arguments of `encode` name."""
    convention, dim = presets.find(preset).override(**changes), checks.width("dim", dim)
    if backend is not None or threads is not None:  # the cache needs them checked
        threads = Execution.parse(backend, threads).threads
    spec = _recent(dim, convention, backend, threads)
    return spec, DTYPES[dtypes.parse(dtype).code]
