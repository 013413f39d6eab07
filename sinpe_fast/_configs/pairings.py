"""Find which channels a model pairs."""

from .._inputs.checks import brief
from . import families
from .loading import Config
from .settings import ConfigValues

#: These decide the pairing in any family.
_DECIDING = ("rope_interleave", "rotary_emb_interleaved")
#: transformers ignores these, so they decide only where we do not know the family.
_IGNORED = ("rope_interleaved", "rope_traditional")
KEYS = (*_DECIDING, *_IGNORED)
#: Values of `position_embedding_type` that name a pairing, with whether it is interleaved.
SCHEMES = {"rope_gptj": True, "rope_gpt_neox": False}


def _claims(config: Config, values: ConfigValues) -> dict[str, bool]:
    """Return the keys that state a pairing, with whether it is interleaved."""
    claims = {key: values.flag(key, False) for key in _DECIDING if values.get(key) is not None}
    if not config.proven:
        claims |= {key: values.flag(key, False) for key in _IGNORED if values.get(key) is not None}
        if (scheme := str(values.get("position_embedding_type"))) in SCHEMES:
            claims["position_embedding_type"] = SCHEMES[scheme]
    return claims


def of(config: Config, values: ConfigValues) -> str:
    """Return the pairing that the config states or its family has, and refuse to guess one."""
    claims, unknown = _claims(config, values), config.family is families.UNKNOWN
    if unknown and config.model_type and not claims and not config.proven:
        raise ValueError(
            f"from_config does not know how the RoPE of model_type {brief(config.model_type)} "
            "pairs its channels; pass pairing='half' if its code pairs the halves of a head, as "
            "rotate_half does, or pairing='interleaved' if it pairs neighbouring channels"
        )
    deciding = (claim for key, claim in claims.items() if unknown or key in _DECIDING)
    interleaved = next(deciding, config.family.pairing == "interleaved")
    pairing = "interleaved" if interleaved else "half"
    for key, claim in claims.items():
        if claim != interleaved:
            raise ValueError(
                f"config sets {key}={brief(values.get(key))}, but its family or another key says "
                f"that the pairing is {pairing!r}; pass pairing='half' or pairing='interleaved'"
            )
    return pairing
