"""Notice an edit of a patched rotary module, such as `inv_freq /= 4`. A move or a cast is none.

Values are compared at every step, since an edit through `.data` leaves no other trace.
"""

import copy
import weakref
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..._backends import loading
from ..._configs.settings import about_rope
from ..._interop import torch_internals

#: The attribute of a patched rotary module that holds its `Watch`, and in a pickle its record.
WATCH = "_sinpe_fast_watch"

_HALF, _BRAIN = torch.float16, torch.bfloat16
#: Any sequence of casts leaves the values that one of these leaves.
_CASTS = (), (_HALF,), (_BRAIN,), (_HALF, _BRAIN), (_BRAIN, _HALF)
_REFUSAL = (
    "the rotary module of this model was edited after sinpe_fast.torch.patch, which cannot follow "
    "that without reading its values; remove the patch"
)

_live: weakref.WeakValueDictionary[str, "Watch"] = weakref.WeakValueDictionary()


def record_of(rotary: Any) -> dict[str, Any]:
    """Return what a rotary module holds now, in plain values. This is a stored format."""
    own = {name: value for name, value in vars(rotary).items() if not name.startswith("_")}
    tensors = own | dict(rotary.named_buffers(recurse=False))
    plain = int, float, str, list, tuple, dict
    return {
        "vectors": {
            name: value.flatten().tolist()
            for name, value in tensors.items()
            if isinstance(value, Tensor) and value.is_floating_point() and not value.is_meta
        },
        "settings": copy.deepcopy(
            {k: v for k, v in own.items() if isinstance(v, plain) and k != "training"}
        ),
        "config": copy.deepcopy(
            {
                key: value
                for key, value in vars(rotary.config).items()
                if about_rope(key) or key.endswith("position_embeddings")
            }
        ),
    }


def _after_casts(values: list[float]) -> list[list[float]]:
    found = [values]
    for casts in _CASTS:
        vector = torch.tensor(values, dtype=torch.float32, device="cpu")
        for dtype in casts:
            vector = vector.to(dtype)
        found.append(vector.tolist())
    return found


def _differs(holder: Any, before: Mapping[str, Any]) -> bool:
    for name, value in before.items():
        if isinstance(now := getattr(holder, name, None), Tensor) or now != value:
            return True
    return False


def _is_real(value: object) -> bool:
    return type(value) in (Tensor, torch.nn.Parameter)


class Watch:
    """Compares a rotary module with its record."""

    def __init__(self, rotary: Any, record: dict[str, Any]) -> None:
        self.record, self._key = record, str(id(self))
        self._allowed = {name: _after_casts(values) for name, values in record["vectors"].items()}
        #: The module's tensors. torch.export hides them behind fakes while it traces.
        self._tensors: dict[str, Any] = {}
        #: `_allowed`, on the device of each.
        self._on_device: dict[str, Tensor] = {}
        _live[self._key] = self
        self.follow(rotary)

    def follow(self, rotary: Any) -> None:
        """Take note of the module's tensors, once it has replaced any."""
        for name, allowed in self._allowed.items():
            if (
                _is_real(tensor := getattr(rotary, name, None))
                and not torch_internals.is_recording()
            ):
                dtype = torch.promote_types(tensor.dtype, torch.float32)  # type: ignore[union-attr]
                self._tensors[name] = tensor
                with torch.inference_mode(False):
                    self._on_device[name] = tensor.new_tensor(allowed, dtype=dtype)  # type: ignore[union-attr]

    def _holds(self, name: str, tensor: Tensor) -> bool:
        try:
            return tensor.is_meta or tensor.flatten().tolist() in self._allowed[name]
        except RuntimeError:  # it has a value for each sample, as under torch.vmap
            return False

    def has_other_config(self, rotary: Any) -> bool:
        return _differs(rotary.config, self.record["config"])

    def is_edited(self, rotary: Any, is_portable: bool) -> bool:
        """Where no value may be read, this answers no, and makes the graph fail on an edit."""
        if _differs(rotary, self.record["settings"]):
            return True
        for name, allowed in self._allowed.items():
            tensor = getattr(rotary, name, None)
            if not isinstance(tensor, Tensor) or tensor.requires_grad:
                return True
            if tensor.numel() != len(allowed[0]):
                return True
            if torch_internals.is_exporting():  # other runtimes would drop a check
                is_same = _holds_untraced(self._key, name)
            elif (
                torch.compiler.is_compiling()
                or not _is_real(tensor)
                or (is_portable and not tensor.is_cpu)
            ):
                rows = self._on_device[name].to(tensor.device)
                torch_internals.assert_in_graph((rows == tensor.flatten()).any(0).all(), _REFUSAL)
                continue
            else:
                is_same = self._holds(name, tensor)
            if not is_same:
                return True
        return False


@torch_internals.assume_constant_result
def _holds_untraced(key: str, name: str) -> bool:
    """Read the real tensor on another thread, where no tracer is at work."""
    watch, found = _live[key], []
    loading.uninterrupted(lambda: found.append(watch._holds(name, watch._tensors[name])))
    return found[0]
