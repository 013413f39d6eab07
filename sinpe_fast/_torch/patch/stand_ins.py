"""What replaces a model's rotary module and its function that applies cos and sin."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._configs import NEED_LENGTH, read_proven
from ..._inputs.placement import POSITIONS, Role
from ..._interop.torch_internals import is_exporting
from ..._portable import digit_rows, digits, formulas, specs
from ..._portable.formulas import CosSin
from ..._portable.specs import GraphRope
from ..._portable.target import Target
from ..._portable.tokens import Located
from .. import entries, routes
from ..arguments import quiet
from ..calls import Results, quickest
from .edits import WATCH, Watch

APPLY = "apply_rotary_pos_emb"
#: The attribute of a patched rotary module that holds its `Ropes`.
ROPES = "_sinpe_fast_ropes"


class Angles(NamedTuple):
    """What a patched model passes as cos and sin. It is not a tensor, so any other use fails."""

    whole: GraphRope
    narrow: GraphRope  # for a model that passes only the channels that turn
    role: Role
    places: Tensor
    cos_sin: CosSin | None = None  # a portable patch makes them once for all layers


def is_rotary(kind: type[torch.nn.Module]) -> bool:
    names = kind.__name__.endswith("RotaryEmbedding") and inspect.signature(kind.forward).parameters
    return list(names or ())[2:3] == ["position_ids"]


def uses_rope(module: torch.nn.Module) -> bool:
    """Guess from names whether a module makes or applies a RoPE. This is only for messages."""
    code = getattr(inspect.unwrap(type(module).forward), "__code__", None)
    names = type(module).__name__, *(code.co_names if code else ())
    return any(re.search("Rotary|Ro[Pp][Ee]|^apply_.*(rotary|rope)", name) for name in names)


class Ropes:
    """A config's RoPE for each type of layer."""

    def __init__(
        self, config: dict[str, Any], kinds: dict[str | None, str], portable: bool | None
    ) -> None:
        self._arguments, self.portable = (config, kinds), portable
        self._encodings = {
            layer_type: self._read(layer_type, 1 if kind in NEED_LENGTH else None)
            for layer_type, kind in kinds.items()
        }
        self._first_specs = [whole.spec for whole, _ in self._encodings.values()]
        self.varying = [layer_type for layer_type, kind in kinds.items() if kind in NEED_LENGTH]
        self._rows = [digit_rows.hold(whole.spec) for whole, _ in self._encodings.values()]
        if portable and self.varying:
            raise ValueError(
                "its frequencies follow the length, which a portable patch cannot read; "
                "leave portable unset"
            )

    def _read(self, layer_type: str | None, length: Any) -> tuple[GraphRope, GraphRope]:
        """Return the RoPE of whole heads, and that of only the channels that turn."""
        whole = read_proven(self._arguments[0], length, layer_type)
        return specs.of_rope(whole), specs.of_rope(whole._replace(head_dim=whole.rotary_dim))

    @classmethod
    def of(cls, rotary: Any, portable: bool | None = None) -> "Ropes":
        if not hasattr(rotary, "config"):
            raise ValueError(f"its {type(rotary).__name__} has no config to read")
        kinds = getattr(rotary, "rope_type", "default")
        kinds = dict(kinds) if isinstance(kinds, dict) else {None: kinds}
        return cls(rotary.config.to_dict(), kinds, portable)

    def angles(self, position_ids: Tensor, layer_type: str | None) -> Angles:
        layer_type = None if None in self._encodings else layer_type
        if layer_type in self.varying:  # keep the latest encodings alive for the next step
            length = position_ids.max().clamp(0) + 1
            whole, narrow = self._encodings[layer_type] = self._read(layer_type, length)
        else:
            whole, narrow = self._encodings[layer_type]
        position_ids = position_ids.clone()  # the model may later change them in place
        if position_ids.ndim < 3:
            return Angles(whole, narrow, POSITIONS, position_ids)
        if position_ids.shape[0] == 1:
            return Angles(whole, narrow, POSITIONS, position_ids[0])
        points = whole.rope._place(None, position_ids.movedim(0, -1))
        return Angles(whole, narrow, points.role, points.positions)

    def is_stretched(self) -> bool:
        """Return whether the last step was long enough to change the frequencies."""
        return [whole.spec for whole, _ in self._encodings.values()] != self._first_specs

    def __reduce__(self) -> tuple[object, ...]:
        return new_ropes, (*self._arguments, self.portable)


def new_ropes(
    config: dict[str, Any], kinds: dict[str | None, str], portable: bool | None = False
) -> Ropes:
    """Pickles name this, so its arguments are a stored format."""
    return Ropes(config, kinds, portable)


def _needs_stock(rotary: Any, ropes: Ropes) -> bool:
    """Return whether only the model's own code can make this step."""
    watch: Watch = getattr(rotary, WATCH)
    # Frequencies that follow the length are read from the config, which an export cannot do.
    if ropes.varying and is_exporting():
        return True
    has_other_config = bool(ropes.varying) and watch.has_other_config(rotary)
    is_edited = has_other_config or watch.is_edited(rotary, bool(ropes.portable))
    if is_edited and ropes.varying and ropes.is_stretched():
        raise RuntimeError(
            "the rotary module of this model was edited after a long step under "
            "sinpe_fast.torch.patch, so it lacks the frequencies that the edit was meant for; "
            "remove the patch, run that step again, and then make the edit"
        )
    return is_edited


def forward_like(original: Callable[..., Any]) -> Callable[..., Any]:
    """Return a rotary module's new forward."""

    @quiet
    def forward(self: Any, x: Tensor, position_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        ropes = getattr(self, ROPES, None)
        # A wrapper may call this after the patch is gone.
        if ropes is None or _needs_stock(self, ropes):
            return original(self, x, position_ids, *args, **kwargs)
        angles = ropes.angles(position_ids, args[0] if args else kwargs.get("layer_type"))
        if routes.is_portable(ropes.portable, x, position_ids):
            tokens, target = Located(angles.places, angles.role), Target(x, x.dtype)
            cos_sin = digits.cos_sin(angles.whole.constants, tokens, target, False)
            angles = Angles(angles.whole, angles.narrow, angles.role, angles.places, cos_sin)
        return angles, angles

    return forward


def _turn(xs: tuple[Tensor, ...], angles: Angles, unsqueeze_dim: int) -> Sequence[Tensor]:
    encoding = angles.whole if xs[0].shape[-1] == angles.whole.dim else angles.narrow
    if angles.cos_sin is not None:
        cos, sin = (part.unsqueeze(unsqueeze_dim).to(xs[0].device) for part in angles.cos_sin)
        return [formulas.turned(x, (cos, sin), encoding.constants) for x in xs]
    positions, points = (None, angles.places) if angles.role.point else (angles.places, None)
    run, axis = quickest(entries.rotate), 3 - unsqueeze_dim
    turned: Results = run(encoding, xs, positions, 0, points, axis, False, False)
    return turned


def _apply_to_both(
    q: Tensor, k: Tensor, cos: Angles, sin: Angles, unsqueeze_dim: int = 1
) -> tuple[Tensor, Tensor]:
    q, k = _turn((q, k), cos, unsqueeze_dim)
    return q, k


def _apply_to_one(x: Tensor, cos: Angles, sin: Angles, unsqueeze_dim: int = 1) -> Tensor:
    return _turn((x,), cos, unsqueeze_dim)[0]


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
