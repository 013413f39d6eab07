"""The conventions of published models, as data."""

from typing import Any, NamedTuple, TypeAlias

from .._inputs import checks
from .conventions import Convention

#: A caller's `preset`, and then the arguments of `Convention.override`; all are unchecked.
ConventionKeywords: TypeAlias = tuple[Any, ...]


class Blocks(NamedTuple):
    """How a grid preset shares the channels among the axes."""

    order: tuple[int, ...]  # the axis that each block encodes
    shares: tuple[int, ...]  # each block's part of the width
    multiple: int  # what the width must be a multiple of


class Preset(NamedTuple):
    convention: Convention
    timestep: bool = False
    blocks: Blocks | None = None
    counterpart: str = ""  # the preset to name when this one is used on the wrong kind of call


_VASWANI = Convention()
_SIN_COS = Convention(layout="sin_cos")
_ENDPOINT = Convention(layout="sin_cos", freq_shift=1.0, odd="zero")  # the last is 1 / base
_GUIDED = Convention(layout="cos_sin", odd="zero")
_COLUMN_FIRST = Blocks(order=(1, 0), shares=(1, 1), multiple=4)

PRESETS = {
    "vaswani": Preset(_VASWANI),
    "marian": Preset(_SIN_COS),
    "fairseq": Preset(_ENDPOINT),
    "whisper": Preset(_ENDPOINT),
    "musicgen": Preset(_ENDPOINT._replace(layout="cos_sin")),
    "diffusers_timestep": Preset(_ENDPOINT, timestep=True, counterpart="mae"),
    "dit_timestep": Preset(_GUIDED, timestep=True, counterpart="mae"),
    "flux_timestep": Preset(_GUIDED._replace(scale=1000.0), timestep=True, counterpart="mae"),
    "mae": Preset(_SIN_COS, blocks=_COLUMN_FIRST, counterpart="marian"),
    "moco_v3": Preset(_SIN_COS, blocks=Blocks((0, 1), (1, 1), 4), counterpart="marian"),
    "simple_vit": Preset(_ENDPOINT, blocks=_COLUMN_FIRST, counterpart="whisper"),
    "cogvideox": Preset(_SIN_COS, blocks=Blocks((0, 2, 1), (2, 3, 3), 16), counterpart="marian"),
}


def find(name: Any, *, on_grid: bool = False) -> Convention:
    """Return the convention of a preset that suits the call; by default, the original one."""
    if name is None:
        return _VASWANI
    preset = PRESETS[checks.choice("preset", name, PRESETS)]
    if preset.blocks and not on_grid:
        raise ValueError(
            f"preset {name!r} is for grids: call grid or encode_points with it, "
            f"or use preset {preset.counterpart!r} for one of its axes"
        )
    if preset.timestep and on_grid:
        raise ValueError(
            f"preset {name!r} is for diffusion timesteps: call encode with it, "
            f"or use a grid preset such as {preset.counterpart!r}"
        )
    return preset.convention


def named(keywords: ConventionKeywords) -> Convention:
    preset, *changes = keywords
    return find(preset).override(*changes)
