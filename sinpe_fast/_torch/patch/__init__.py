"""Give one transformers model our RoPE.

Such a model has a rotary module, which makes cos and sin once a step, and attention modules, which
pass them to a function of their file. Both kinds get a subclass: the first then hands on the
positions, and the second calls our function. Nothing that other models share is touched.
"""

from typing import Any, Self

import torch

from ..._inputs import checks
from . import probe, stand_ins, subclasses


class Patch:
    """A patch in force. As a context manager, it ends with the model as it found it."""

    def __init__(self, modules: list[torch.nn.Module], is_new: bool = True) -> None:
        self._modules, self._is_new = modules, is_new

    def remove(self) -> None:
        """Restore the model exactly. A second call does nothing."""
        while self._modules:
            subclasses.restore(self._modules.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_new:
            self.remove()


def _decoder(model: Any) -> torch.nn.Module:
    if not isinstance(model, torch.nn.Module) or not hasattr(model, "get_decoder"):
        raise TypeError(f"model must be a transformers model, got {checks.brief(model)}")
    decoder: torch.nn.Module = model.get_decoder()  # type: ignore[operator]
    return decoder


def _install(decoder: torch.nn.Module, modules: list[torch.nn.Module]) -> None:
    rotaries = [module for module in modules if stand_ins.is_rotary(type(module))]
    attentions = [module for module in modules if not stand_ins.is_rotary(type(module))]
    if not rotaries:
        raise ValueError("it has no rotary module that takes position_ids")
    if not attentions:
        raise ValueError(f"no layer of it calls {stand_ins.APPLY}")
    if any(list(rotary.parameters()) for rotary in rotaries):
        raise ValueError("its rotary module has parameters, which would stop being trained")
    for module in modules:
        if "forward" in vars(module):
            raise ValueError(
                f"another library has replaced the forward of its {type(module).__name__}; "
                "patch the model before that"
            )
    probe.prove(decoder, rotaries, attentions)
    for module in modules:
        subclasses.swap(module, subclasses.patched(type(module)))


def patch(model: Any) -> Patch:
    decoder = _decoder(model)
    if earlier := [module for module in decoder.modules() if subclasses.is_swapped(module)]:
        return Patch(earlier, is_new=False)
    modules = [
        m for m in decoder.modules() if stand_ins.is_rotary(type(m)) or subclasses.applies(m)
    ]
    try:
        _install(decoder, modules)
    except BaseException as error:
        Patch(modules).remove()
        if not isinstance(error, ValueError | TypeError):
            raise
        raise ValueError(
            f"{type(model).__name__} was left as it is, because {error}. "
            "To use our RoPE by hand, call RotaryEmbedding.qk in its attention"
        ) from error
    return Patch(modules)
