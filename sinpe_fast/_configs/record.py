"""The form of a record in `families`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Family(NamedTuple):
    """What a model's code does that its config does not say."""

    #: Values for the keys that a config leaves out.
    defaults: Mapping[str, Any] = _NOTHING
    pairing: str = "half"
    #: How pairs are dealt to coordinates: a key of `axes.LAYOUTS`.
    layout: str | None = None
    #: It turns the other way.
    backward: bool = False
    #: Keys that a config must state, because no single value is their default.
    needs: tuple[str, ...] = ()
    #: The keys that it saves in place of ours.
    spells: Mapping[str, str] = _NOTHING
    #: Its own names of scaling kinds.
    kinds: Mapping[str, str] = _NOTHING
    #: Keys that it saves and never reads.
    ignores: tuple[str, ...] = ()
    #: Keys that transformers saves at the top with their default, whatever `rope_parameters` say.
    stale: tuple[str, ...] = ()
    #: Its `rope_parameters` must hold a set for each layer type.
    layered: bool = False
    #: If it once saved one set for both layer types: the key that holds the base of the sliding
    #: layers, and whether the scaling applies to them too.
    sliding: tuple[str, bool] | None = None
    #: Its makers mean `rotary_dim`, and transformers ignores it.
    disputes_rotary_dim: bool = False
    #: It has no RoPE, whatever keys its config carries.
    no_rope: bool = False
    #: Why its RoPE is not read.
    refusal: str | None = None


def family(base: float | None = 1e4, **facts: Any) -> Family:
    """Return a record. A keyword that is no field of `Family` is the default of a config's key."""
    fields = {name: facts.pop(name) for name in Family._fields if name in facts}
    if base is None:
        fields["needs"] = ("rope_theta", *fields.get("needs", ()))
    return Family({"rope_theta": base, **facts}, **fields)
