"""The types of layer, and the rules by which a family leaves some of them without RoPE."""

from collections.abc import Callable

from .settings import Json

FULL, SLIDING, LINEAR = "full_attention", "sliding_attention", "linear_attention"
#: transformers' names for the layers that have softmax attention.
ATTENTION = (
    *(FULL, SLIDING, "chunked_attention", "window_attention", "indexed_attention"),
    *("reference_sliding_attention", "hybrid", "hybrid_sliding"),
)
#: These have no RoPE, unless the config has one for them by name.
OTHERS = (LINEAR, "conv", "mlp", "moe", "recurrent")
_OLD_NAMES = {
    "attention": FULL,
    "mamba": LINEAR,
    "deepseek_sparse_attention": "indexed_attention",
    "qwen_sparse_attention": "indexed_attention",
}

#: Takes a config and a type of attention, and returns whether any layer of that type has RoPE.
LayerRule = Callable[[Json, str], bool]


def renamed(name: str) -> str:
    """Return the name that transformers gives a type on loading it."""
    return _OLD_NAMES.get(name, name)


def per_layer(top: Json, key: str) -> list[object]:
    return list(value) if isinstance(value := top.get(key), list | tuple) else []


def listed(top: Json) -> list[str]:
    """Return each layer's type, if the config lists them."""
    return [renamed(str(name)) for name in per_layer(top, "layer_types")]


def every_type(top: Json, name: str) -> bool:
    return True


def only_sliding(top: Json, name: str) -> bool:
    return name == SLIDING


def not_sliding(top: Json, name: str) -> bool:
    return name != SLIDING


def sliding_if_any(top: Json, name: str) -> bool:
    """A null window turns the sliding layers off, and then every layer has RoPE."""
    return name == SLIDING or top.get("sliding_window", "its default") is None


def chunked_if_any(top: Json, name: str) -> bool:
    return name == "chunked_attention" or top.get("attention_chunk_size", "its default") is None


def sliding_or_dense(top: Json, name: str) -> bool:
    """The dense layers before the experts have RoPE too, if they all have full attention."""
    dense = "dense" in per_layer(top, "mlp_layer_types") or bool(top.get("first_k_dense_replace"))
    return name == SLIDING or (dense and top.get("prefix_dense_sliding_window_pattern", 1) == 1)
