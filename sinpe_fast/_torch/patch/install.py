"""Find the modules to patch, swap their classes, and undo that."""

import re
import sys
from typing import Any

import torch

from ..._inputs import checks
from ..._interop import extras
from . import advice, probe, stand_ins, subclasses


def _decoder(model: Any) -> torch.nn.Module:
    decoder = None
    if isinstance(model, torch.nn.Module):
        # In an older transformers, only some models have the method.
        find: Any = getattr(model, "get_decoder", None)
        decoder = find() if find else getattr(model, "base_model", None)
    if not isinstance(decoder, torch.nn.Module):
        raise TypeError(f"model must be a transformers model, got {checks.brief(model)}")
    if "transformers" in sys.modules:
        extras.check_version("transformers")
    return decoder


def _install(
    decoder: torch.nn.Module, modules: list[torch.nn.Module], portable: bool | None
) -> None:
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
        subclasses.swap(module, subclasses.patched(type(module)), portable)


def patched_modules(model: Any, portable: bool | None) -> list[torch.nn.Module]:
    """Return the modules of an earlier patch, which must be of the same form.

    A patch that was stored when False was the default serves a caller who leaves it unset.
    """
    fitting = (portable,) if portable is not None else (None, False)
    modules = [module for module in _decoder(model).modules() if subclasses.is_swapped(module)]
    for module in modules:
        if (ropes := getattr(module, stand_ins.ROPES, None)) and ropes.portable not in fitting:
            raise ValueError(
                f"the model is already patched with portable={ropes.portable}; "
                f"call patch(model, portable={ropes.portable}).remove() first"
            )
    return modules


def names(model: torch.nn.Module) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Name the modules that have our RoPE, and those that keep the model's own."""
    named = dict(model.named_modules())
    ours = tuple(name for name in named if subclasses.is_swapped(named[name]))
    return ours, tuple(n for n in named if n not in ours and stand_ins.uses_rope(named[n]))


def summary(paths: tuple[str, ...]) -> str:
    """List modules' names, with a star for the number of a layer."""
    return ", ".join(dict.fromkeys(re.sub(r"\b\d+\b", "*", path) for path in paths)) or "nothing"


def patch(model: Any, portable: bool | None) -> list[torch.nn.Module]:
    """Return the modules that were changed."""
    decoder = _decoder(model)
    modules = [
        m for m in decoder.modules() if stand_ins.is_rotary(type(m)) or subclasses.applies(m)
    ]
    try:
        _install(decoder, modules, portable)
    except BaseException as error:
        for module in modules:
            subclasses.restore(module)
        if not isinstance(error, ValueError | TypeError):
            raise
        raise ValueError(
            f"{type(model).__name__} was left as it is, because {error}. {advice.instead(model)}"
        ) from error
    return modules
