"""Prove, before a patch stays, that it computes what the model's own code does."""

import copy
import functools
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._backends import contract
from . import stand_ins, subclasses
from .stand_ins import Angles

_TOKENS = 7
_NAMES_A_LENGTH = re.compile("positions?_embeddings|n_positions|seq_len")


class _Use(NamedTuple):
    """One way in which a model applies its RoPE."""

    rotary: torch.nn.Module
    layer_type: str | None
    apply: Any
    shapes: tuple[torch.Size, ...]
    rest: tuple[tuple[str, Any], ...]  # the arguments after cos and sin


def _watch(decoder: Any, rotaries: list[Any], attentions: list[Any]) -> list[_Use]:
    """Run a few tokens through the patched model, and return how it used the angles."""
    sources: dict[int, tuple[Any, ...]] = {}
    uses: dict[_Use, None] = {}

    def note_source(rotary: Any, args: Any, kwargs: Any, result: Any) -> None:
        sources[id(result[0])] = rotary, args[2] if args[2:] else kwargs.get("layer_type"), result

    def note_use(original: Any, *args: Any, **kwargs: Any) -> Any:
        ours = stand_ins.apply_like(original)
        given = inspect.signature(ours).bind(*args, **kwargs).arguments
        shapes = tuple(value.shape for value in given.values() if isinstance(value, Tensor))
        rest = tuple(given.items())[len(shapes) + 2 :]
        rotary, layer_type, _ = sources[id(given["cos"])]
        uses[_Use(rotary, layer_type, original, shapes, rest)] = None
        return ours(*args, **kwargs)

    def watched(kind: Any) -> Any:
        original = subclasses.scope(kind)[stand_ins.APPLY]
        return subclasses.subclass(kind, functools.partial(note_use, original))

    modes = [(module, module.training) for module in decoder.modules()]
    hooks = [rotary.register_forward_hook(note_source, with_kwargs=True) for rotary in rotaries]
    try:
        for module in rotaries:
            subclasses.swap(module, subclasses.patched(type(module)))
        for module in attentions:
            subclasses.swap(module, watched(type(module)))
        for module, _ in modes:
            module.training = False
        try:
            device = decoder.get_input_embeddings().weight.device
            decoder(input_ids=torch.ones(1, _TOKENS, dtype=torch.long, device=device))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"it does not run on text with our RoPE ({cause})") from error
    finally:
        for hook in hooks:
            hook.remove()
        for module, mode in modes:
            module.training = mode
        for module in (*rotaries, *attentions):
            subclasses.restore(module)
    if not uses:
        raise ValueError(f"it never calls {stand_ins.APPLY}")
    return list(uses)


def _tolerance(rotary: Any, angles: Angles, width: int, largest: Tensor) -> Tensor:
    """Bound the model's own error, by token and channel: it rounds frequencies and angles."""
    buffers = [buffer for buffer in rotary.buffers() if buffer.is_floating_point()]
    # Frequencies that were once cast to a half type stay that coarse.
    halves = torch.bfloat16, torch.float16
    kinds = [kind for kind in halves for b in buffers if torch.equal(b.to(kind).to(b.dtype), b)]
    coarsest = torch.finfo(kinds[0] if kinds else torch.float32)
    rope = angles.whole.rope
    sizes = torch.tensor(rope.frequencies, device="cpu").abs() + coarsest.smallest_normal
    slack = torch.zeros(width, dtype=torch.float64, device="cpu")
    for channels in contract.channel_slices(rope.rotary_dim, angles.whole.constants.layout):
        slack[channels] = coarsest.eps + 16 * torch.finfo(torch.float32).eps
        slack[channels] *= sizes
    return 2 * rope.gain * (1e-5 + largest[:, None] * slack)


def _compare(use: _Use, rotary: Any, ropes: stand_ins.Ropes, reach: int) -> None:
    generator = torch.Generator().manual_seed(reach)
    plain: dict[str, Any] = {"dtype": torch.float32, "device": "cpu"}  # whatever torch's defaults
    xs = [2 * torch.rand(shape, generator=generator, **plain) - 1 for shape in use.shapes]
    ids = torch.logspace(0, 1, _TOKENS, base=reach, **plain).long()[None]
    ids[0, -1] = reach  # float32 may have rounded it
    largest = ids[0]
    if axes := ropes.angles(ids, use.layer_type).whole.rope.axes:
        ids = torch.stack([ids.roll(axis, 1) for axis in range(max(axes) + 1)])
        largest = ids.amax((0, 1))
    angles, layer_type = ropes.angles(ids, use.layer_type), [use.layer_type] * bool(use.layer_type)
    ours = stand_ins.apply_like(use.apply)(*xs, angles, angles, **dict(use.rest))
    theirs = use.apply(*xs, *rotary(xs[0], ids, *layer_type), **dict(use.rest))
    for mine, own in zip(ours, theirs, strict=True) if len(xs) > 1 else [(ours, theirs)]:
        errors = (mine - own).abs().movedim(3 - dict(use.rest).get("unsqueeze_dim", 1), -2)
        if not (errors <= _tolerance(rotary, angles, mine.shape[-1], largest)).all():
            raise ValueError(
                f"its own RoPE is not the one that its config describes: at {reach + 1} tokens, on "
                f"values up to 1, it differs from {angles.whole.rope} by {errors.max():.2g}"
            )


def _stated_lengths(values: Mapping[Any, Any]) -> Iterator[int]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _stated_lengths(value)
        elif isinstance(value, int | float) and value >= 2 and _NAMES_A_LENGTH.search(str(key)):
            yield int(value)


def _reaches(rotary: Any) -> list[int]:
    """Return the final position of each trial, ascending: dynamic RoPE keeps its longest call.

    They lie on both sides of each length at which we or the model may change frequencies. We follow
    the config, and the model may follow another of its keys, or a copy in the rotary module.
    """
    trained = getattr(rotary.config, "max_position_embeddings", None) or 4096
    lengths = {*_stated_lengths(rotary.config.to_dict()), *_stated_lengths(vars(rotary))}
    return sorted({_TOKENS, 2 * trained, *lengths, *(length - 1 for length in lengths)})


@torch.no_grad()
def prove(decoder: Any, rotaries: list[Any], attentions: list[Any]) -> None:
    """Raise a ValueError that says why the patch would be wrong. This leaves the model as it is."""
    if any(buffer.is_meta for rotary in rotaries for buffer in rotary.buffers()):
        raise ValueError("it is on the meta device, where nothing can be checked; load it first")
    for use in _watch(decoder, rotaries, attentions):
        rotary: Any = copy.deepcopy(use.rotary).cpu()  # dynamic RoPE keeps state
        for reach in _reaches(rotary):
            _compare(use, rotary, stand_ins.Ropes.of(rotary), reach)
