"""The form of a record in `families`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._inputs import checks
from .axes import AxisRule
from .dialects import Dialect
from .layer_types import LayerRule, every_type
from .settings import Json

#: The config keys to which a family may give a default.
_KEYS_WITH_DEFAULTS = (
    *("head_dim", "global_head_dim", "kv_channels", "hidden_size", "num_attention_heads"),
    *("partial_rotary_factor", "rotary_dim", "qk_rope_head_dim", "mrope_section", "axes_dims_rope"),
    *("rope_local_base_freq", "local_rope_theta"),
    *("rope_scaling", "original_max_position_embeddings", "short_mscale"),
    *("position_embedding_type", "position_embeddings_type", "use_mem_rope"),
)


class Sliding(NamedTuple):
    """How sliding layers differ, in a config that saves one set of parameters for all layers."""

    base_key: str
    scaled: bool


@dataclass(frozen=True, eq=False)
class Family:
    """What a model's code does that its config does not say."""

    #: Values for the keys that a config leaves out.
    defaults: Json = field(default_factory=dict)
    pairing: str = "half"
    #: How pairs are dealt to coordinates, if a token has several.
    axis_rule: AxisRule | None = None
    #: Its angles are negated.
    backward: bool = False
    #: Keys that a config must state, because no single value is their default.
    needs: tuple[str, ...] = ()
    #: For a key that we read, the name under which this family saves it.
    spells: Mapping[str, str] = field(default_factory=dict)
    #: Its own names of scaling kinds.
    kinds: Mapping[str, str] = field(default_factory=dict)
    #: Keys that it saves and never reads.
    ignores: tuple[str, ...] = ()
    #: Keys of its own that change nothing at these values, and are refused at any other.
    assumes: Json = field(default_factory=dict)
    #: Reads the keys of its makers that do more than rename one of ours.
    dialect: Dialect | None = None
    #: Which types of attention have RoPE.
    rope_in: LayerRule = every_type
    #: Keys that transformers saves at the top with their default, whatever `rope_parameters` say.
    stale: tuple[str, ...] = ()
    #: Its `rope_parameters` must hold a set for each layer type.
    layered: bool = False
    sliding: Sliding | None = None
    #: Its makers' code follows `rotary_dim`, but transformers ignores that key.
    disputes_rotary_dim: bool = False
    #: It has no RoPE, whatever keys its config carries.
    no_rope: bool = False
    #: Why its RoPE is refused, and advice to replace the error's usual advice.
    refusal: str | None = None
    cure: str | None = None

    def __post_init__(self) -> None:
        checks.choice("pairing", self.pairing, ("half", "interleaved"))


def family(base: float | None = 1e4, **facts: Any) -> Family:
    """Return a record. Each keyword is a field of `Family`, or the default of a config's key."""
    defaults = {key: facts.pop(key) for key in _KEYS_WITH_DEFAULTS if key in facts}
    if base is None:
        facts["needs"] = ("rope_theta", *facts.get("needs", ()))
    return Family({"rope_theta": base, **defaults}, **facts)
