"""What replaces a model's rotary module and its function that applies cos and sin."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import Rope
from ..._configs.scaling import NEED_LENGTH
from .. import routes as _routes
from .. import specs as _specs
from .. import state as _state
from ..eager import Bound
from ..specs import RopeSpec

APPLY = "apply_rotary_pos_emb"
#: The attribute of a patched rotary module that holds its `Ropes`.
ROPES = "_sinpe_fast_ropes"


class Angles(NamedTuple):
    """Travels in place of both cos and sin. It is no tensor, so any other use of it fails."""

    whole: RopeSpec
    narrow: RopeSpec  # for a model that passes only the channels that turn
    by: str
    places: Tensor
    kept: dict[int, Bound]  # what the layers of this step share, by sequence axis

    def __reduce__(self) -> tuple[Any, ...]:
        return Angles, (*self[:-1], {})  # a sweep cannot be copied


def is_rotary(kind: type[torch.nn.Module]) -> bool:
    names = kind.__name__.endswith("RotaryEmbedding") and inspect.signature(kind.forward).parameters
    return list(names or ())[2:3] == ["position_ids"]


def _specs_of(rope: Rope) -> tuple[RopeSpec, RopeSpec]:
    narrow = Rope.__new__(Rope)
    narrow.__setstate__(rope.__getstate__() | {"head_dim": rope.rotary_dim})
    return _specs.load(_specs.of_rope(rope)), _specs.load(_specs.of_rope(narrow))


class Ropes:
    """A config's RoPE for each type of layer. Pickles hold the arguments, as a stored format."""

    def __init__(self, config: dict[str, Any], kinds: dict[str | None, str]) -> None:
        self._arguments = config, kinds
        self._specs = {
            layer_type: self._read(layer_type, 1 if kind in NEED_LENGTH else None)
            for layer_type, kind in kinds.items()
        }
        self.varying = [layer_type for layer_type, kind in kinds.items() if kind in NEED_LENGTH]

    def _read(self, layer_type: str | None, length: Any) -> tuple[RopeSpec, RopeSpec]:
        return _specs_of(Rope.from_config(self._arguments[0], layer_type=layer_type, length=length))

    @classmethod
    def of(cls, rotary: Any) -> "Ropes":
        if not hasattr(rotary, "config"):
            raise ValueError(f"its {type(rotary).__name__} has no config to read")
        kinds = getattr(rotary, "rope_type", "default")
        return cls(
            rotary.config.to_dict(), dict(kinds) if isinstance(kinds, dict) else {None: kinds}
        )

    def angles(self, position_ids: Tensor, layer_type: str | None) -> Angles:
        layer_type = None if None in self._specs else layer_type
        if layer_type in self.varying:  # holding the last one spares the next step its set-up
            self._specs[layer_type] = specs = self._read(
                layer_type, position_ids.max().clamp(0) + 1
            )
        else:
            specs = self._specs[layer_type]
        position_ids = position_ids.clone()  # a later edit would not reach cos and sin either
        if position_ids.ndim < 3:
            return Angles(*specs, "positions", position_ids, {})
        if position_ids.shape[0] == 1:
            return Angles(*specs, "positions", position_ids[0], {})
        return Angles(*specs, *specs[0].rotation.placed(None, position_ids.movedim(0, -1)), {})

    def __reduce__(self) -> tuple[Any, ...]:
        from ...torch import _patched_ropes

        return _patched_ropes, self._arguments


def forward_like(original: Callable[..., Any]) -> Callable[..., Any]:
    """Return a rotary module's new forward."""

    def forward(self: Any, x: Tensor, position_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        ropes = getattr(self, ROPES, None)
        # A wrapper may call this after the patch is gone. An exported graph cannot read a config.
        if ropes is None or (ropes.varying and _state.is_exporting()):
            return original(self, x, position_ids, *args, **kwargs)
        angles = ropes.angles(position_ids, args[0] if args else kwargs.get("layer_type"))
        return angles, angles

    return forward


def _apply_to_both(
    q: Tensor, k: Tensor, cos: Angles, sin: Angles, unsqueeze_dim: int = 1
) -> tuple[Tensor, Tensor]:
    """Only a step's first layer builds the table.

    A layer's weights push all else out of the CPU's caches, so here every line costs several times
    what it does in a loop.
    """
    whole, narrow, by, places, kept = cos
    axis = 3 - unsqueeze_dim
    if _state.is_eager() and axis in kept and _state.is_unobserved(q, k, places):
        sweep, table, rows = kept[axis]
        if turned := sweep((q, k), table, rows, whole.pairing):
            return turned[0], turned[1]
    spec = whole if q.shape[-1] == whole.dim else narrow
    return _routes.turn_pair(q, k, spec, by, places, 0, axis, kept)


def _apply_to_one(x: Tensor, cos: Angles, sin: Angles, unsqueeze_dim: int = 1) -> Tensor:
    spec = cos.whole if x.shape[-1] == cos.whole.dim else cos.narrow
    return _routes.turn(x, spec, cos.by, cos.places, 0, 3 - unsqueeze_dim, False)


def apply_like(original: Any) -> Callable[..., Any]:
    """Return our function with the arguments of a model's."""
    names = list(inspect.signature(getattr(original, "forward", original)).parameters)

    # A layer that outlives the patch, as a copy or behind a wrapper, gets real tensors again.
    def to_one(x: Tensor, cos: Any, sin: Any, *args: Any, **kwargs: Any) -> Any:
        return (_apply_to_one if type(cos) is Angles else original)(x, cos, sin, *args, **kwargs)

    def to_both(q: Tensor, k: Tensor, cos: Any, sin: Any, *args: Any, **kwargs: Any) -> Any:
        apply = _apply_to_both if type(cos) is Angles else original
        return apply(q, k, cos, sin, *args, **kwargs)

    to_one.__wrapped__, to_both.__wrapped__ = _apply_to_one, _apply_to_both  # type: ignore[attr-defined]
    return to_one if names[1:2] == ["cos"] else to_both
