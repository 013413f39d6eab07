"""Encodings as JSON text, the one form that can cross a compiled graph's operator call.

Pickled modules hold this text, so its keys are a stored format.
"""

import json
import weakref
from collections.abc import Hashable
from typing import Any

from .._backends import contract
from .._caches import cached
from .._compute.tables import SinusoidTable
from .._inputs import checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.placement import POSITIONS, SHIFT, Role
from .._interop.float_mode import in_standard_mode
from .._interop.torch_internals import assume_constant_result, settled
from .._spec import conventions, presets, rope_settings
from .._spec.constants import Constants, constants_of
from .._spec.conventions import Convention
from .._spec.rope_settings import RopeSettings
from ..rope import Rope


class Spec:
    """An encoding, ready for every route."""

    constants: Constants
    roles: tuple[Role, ...] = (POSITIONS,)
    backend: str | None = None
    threads: int | None = None

    def __init__(self, text: str, dim: int) -> None:
        self.text, self.dim = text, dim
        #: Arrays on devices. A CUDA graph may read them, so they must outlive the cache.
        self.arrays: dict[Hashable, AnyArray] = {}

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
        self.sinusoid = sinusoid = conventions.sinusoid(Convention().override(**options), dim)
        self.table, self.constants = SinusoidTable(sinusoid), constants_of(text, sinusoid)
        self.radians = sinusoid.waves[contract.HIGH] * contract.TWO_PI
        self.channels = contract.channel_slices(sinusoid.width, sinusoid.layout)

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        return SinusoidTable(self.sinusoid.whole_pairs(contract.COS_SIN))


class RopeSpec(Spec):
    def __init__(self, text: str, settings: RopeSettings) -> None:
        super().__init__(text, settings.head_dim)
        self.rope = Rope._of(settings)
        self.rotary = rotary = self.rope._rotary
        self.roles = (POSITIONS, SHIFT, rotary.points) if rotary.points else (POSITIONS, SHIFT)
        self.constants = constants_of(text, rotary.sinusoid)._replace(
            dim=self.dim, layout=rotary.pairing, gain=settings.gain, axes=settings.axes or ()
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


def settings_of(rope: Any) -> RopeSettings:
    if not isinstance(rope, Rope):
        raise TypeError(f"rope must be a sinpe_fast.Rope, such as Rope(64); got {rope!r}")
    return rope._rotary.settings


@in_standard_mode
def of_rope(settings: RopeSettings) -> RopeSpec:
    return load_rope(json.dumps({"rope": settings.state()}))


# A module keeps its spec alive. For plain functions, the cache must do that.
_recent_sinusoid, _recent_rope = cached(of_sinusoid), cached(of_rope)


@in_standard_mode
def of_keywords(
    dim: Any, preset: Any, changes: tuple[Any, ...], backend: Any = None, threads: Any = None
) -> SinusoidSpec:
    """Return the encoding that a call names. `changes` are the arguments of `override`."""
    convention, dim = presets.find(preset).override(*changes), checks.width("dim", dim, is_dim=True)
    if backend is not None or threads is not None:  # check them before they enter a cache key
        threads = Execution.parse(backend, threads).threads
    return _recent_sinusoid(dim, convention, backend, threads)


# Dynamo runs the next three instead of tracing them. They take and return no class of ours.


@assume_constant_result
def _sinusoid_fields(*arguments: Any) -> tuple[Any, ...]:
    return tuple(of_keywords(*arguments).constants)


@assume_constant_result
def _rope_fields(*settings: Any) -> tuple[Any, ...]:
    return tuple(_recent_rope(RopeSettings(*settings)).constants)


@assume_constant_result
def dtype_name(dtype: Any) -> str:
    return dtypes.parse(dtype).name


def sinusoid_constants(*arguments: Any) -> Constants:
    """Return the constants of `of_keywords(*arguments)`, under any tracer."""
    return Constants(*_sinusoid_fields(*settled(arguments)))


def rope_constants(rope: Any) -> Constants:
    return Constants(*_rope_fields(*settled(tuple(settings_of(rope)))))
