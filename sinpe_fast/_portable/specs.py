"""Encodings as graphs see them. A spec is JSON text, the one form that an operator can take.

Pickled modules hold a spec, so its keys are a stored format.
"""

import json
import weakref
from typing import Any

from .._backends import contract
from .._caches import cached
from .._compute.running.tables import SinusoidTable
from .._inputs import checks, dtypes
from .._inputs.execution import Execution
from .._inputs.placement import POSITIONS, SHIFT, Role
from .._interop.float_mode import in_standard_mode
from .._interop.torch_internals import assume_constant_result, settled
from .._spec import conventions, presets, rope_settings
from .._spec.constants import GraphConstants, constants_of
from .._spec.conventions import Convention
from .._spec.rope_settings import PAIRINGS, RopeSettings
from ..rope import Rope

_CHANGES = Convention._fields


class GraphEncoding:
    """What a spec names, ready for every route."""

    constants: GraphConstants
    roles: tuple[Role, ...] = (POSITIONS,)
    backend: str | None = None
    threads: int | None = None

    def __init__(self, spec: str, dim: int) -> None:
        self.spec, self.dim = spec, dim

    def __reduce__(self) -> tuple[object, ...]:
        return load, (self.spec,)

    def execution(self, in_module: bool = True) -> Execution:
        """Only a module may use torch's threads. The portable form serves other libraries too."""
        return Execution.parse(self.backend, self.threads, in_module)

    def role(self, name: str) -> Role:
        """Return the role that an operator's `by` names."""
        roles = {role.name: role for role in self.roles}
        return roles[checks.choice("by", name, roles)]

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        """Return a table that holds the cosine of every pair, and then the sine."""
        raise NotImplementedError


class GraphSinusoid(GraphEncoding):
    def __init__(self, spec: str, dim: int, options: dict[str, Any]) -> None:
        super().__init__(spec, dim)
        self.backend, self.threads = options.pop("backend"), options.pop("threads")
        self.convention = Convention().override(**options)
        self.sinusoid = sinusoid = conventions.sinusoid(self.convention, dim)
        self.table, self.constants = SinusoidTable(sinusoid), constants_of(spec, sinusoid)
        self.radians = sinusoid.waves[contract.HIGH] * contract.TWO_PI
        self.channels = contract.channel_slices(sinusoid.width, sinusoid.layout)

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        return SinusoidTable(self.sinusoid.whole_pairs(contract.COS_SIN))


class GraphRope(GraphEncoding):
    def __init__(self, spec: str, settings: RopeSettings) -> None:
        super().__init__(spec, settings.head_dim)
        self.rope = rope = Rope._of(settings)
        self._form, self._rotations = rope._form, rope._rotations  # the runner takes it for a Rope
        self.roles = (POSITIONS, SHIFT, rope._points) if rope._points else (POSITIONS, SHIFT)
        self.constants = constants_of(spec, rope._sinusoid)._replace(
            dim=self.dim,
            layout=PAIRINGS[settings.pairing],
            gain=settings.gain,
            axes=settings.axes or (),
        )

    def cos_sin(self, role: Role, divide: bool) -> SinusoidTable:
        return self.rope._rotation(role, divide=divide).table


# An operator gets only the spec, and finds here the encoding that its module holds.
_live: weakref.WeakValueDictionary[str, GraphEncoding] = weakref.WeakValueDictionary()


@in_standard_mode
def _parse(spec: str) -> GraphEncoding:
    fields = json.loads(spec)
    if "rope" in fields:
        return GraphRope(spec, rope_settings.from_state(fields["rope"]))
    return GraphSinusoid(spec, fields["dim"], fields["options"])


def load(spec: str) -> GraphEncoding:
    return _live.get(spec) or _live.setdefault(spec, _parse(spec))


def load_sinusoid(spec: str) -> GraphSinusoid:
    if not isinstance(found := load(spec), GraphSinusoid):
        raise ValueError(f"spec is a Rope's, but this operator needs a sinusoid's: {spec}")
    return found


def load_rope(spec: str) -> GraphRope:
    if not isinstance(found := load(spec), GraphRope):
        raise ValueError(f"spec is a sinusoid's, but this operator needs a Rope's: {spec}")
    return found


def options(convention: Convention, backend: Any, threads: Any) -> dict[str, Any]:
    """Check the execution keywords, and return all the keywords of `table` as plain values."""
    checked = Execution.parse(backend, threads)
    return convention.keywords() | {"backend": backend, "threads": checked.threads}


def of_sinusoid(dim: int, convention: Convention, backend: Any, threads: Any) -> GraphSinusoid:
    return load_sinusoid(json.dumps({"dim": dim, "options": options(convention, backend, threads)}))


def settings_of(rope: Any) -> RopeSettings:
    if not isinstance(rope, Rope):
        raise TypeError(f"rope must be a sinpe_fast.Rope, such as Rope(64); got {rope!r}")
    return rope._settings


@in_standard_mode
def of_rope(settings: RopeSettings) -> GraphRope:
    return load_rope(json.dumps({"rope": settings.state()}))


# A module keeps its encoding alive. For plain functions, the cache must do that.
_recent_sinusoid, _recent_rope = cached(of_sinusoid), cached(of_rope)


@in_standard_mode
def of_keywords(
    dim: Any, preset: Any, changes: tuple[Any, ...], backend: Any = None, threads: Any = None
) -> GraphSinusoid:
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


def settled_changes(changes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Do as `settled` for the arguments of `Convention.override`."""
    return tuple([settled(value, name) for name, value in zip(_CHANGES, changes, strict=True)])


def sinusoid_constants(
    dim: Any, preset: Any, changes: tuple[Any, ...], backend: Any = None, threads: Any = None
) -> GraphConstants:
    """Return the constants of `of_keywords`, under any tracer."""
    naming = settled(dim, "dim"), preset, settled_changes(changes)
    return GraphConstants(*_sinusoid_fields(*naming, backend, settled(threads, "threads")))


def rope_constants(rope: Any) -> GraphConstants:
    return GraphConstants(*_rope_fields(*settled(tuple(settings_of(rope)), "rope")))
