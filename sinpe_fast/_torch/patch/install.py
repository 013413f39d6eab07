"""Find the modules to patch, swap their classes, and undo that."""

from typing import Any

import torch

from ..._inputs import checks
from . import probe, stand_ins, subclasses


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


def patched_modules(model: Any) -> list[torch.nn.Module]:
    return [module for module in _decoder(model).modules() if subclasses.is_swapped(module)]


def patch(model: Any) -> list[torch.nn.Module]:
    """Return the modules that were changed."""
    decoder = _decoder(model)
    modules = [
        m for m in decoder.modules() if stand_ins.is_rotary(type(m)) or subclasses.applies(m)
    ]
    try:
        _install(decoder, modules)
    except BaseException as error:
        for module in modules:
            subclasses.restore(module)
        if not isinstance(error, ValueError | TypeError):
            raise
        raise ValueError(
            f"{type(model).__name__} was left as it is, because {error}. "
            "To use our RoPE by hand, call RotaryEmbedding.qk in its attention"
        ) from error
    return modules
