"""Say which settings would have made a stored tensor that is not ours."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._spec import conventions, presets
from ..._spec.conventions import LAYOUTS, ODD_RULES, Convention
from ..._spec.rope_settings import PAIRINGS
from ...rope import Rope
from . import forms
from .forms import Stored

_ROUND_BASES = [m * 10.0**e for e in (4, 3, 5, 6, 2, 7, 8) for m in (1, 1.5, 2, 2.5, 3, 4, 5, 8)]
_OWN_FREQUENCIES = "no round base gives them, so pass that tensor as frequencies="


def _own_first(own: Any, others: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys([own, *others]))


def _keywords(changes: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in changes.items())


def _makes(convention: Convention, dim: int, stored: Stored) -> bool:
    try:
        sinusoid = conventions.sinusoid(convention, dim)
    except ValueError:  # the width is too small for it
        return False
    return any(forms.fits(stored, form) for form in forms.of_sinusoid(sinusoid, stored.is_vector))


def _presets_like(found: Convention, dim: int) -> list[str]:
    def plain(convention: Convention) -> Convention:
        return convention if dim % 2 else convention._replace(odd="")

    known = presets.PRESETS.items()
    return [
        name for name, each in known if not each.blocks and plain(each.convention) == plain(found)
    ]


def for_sinusoid(own: Convention, dim: int, stored: Stored) -> str:
    for start in () if stored.is_vector else (1, 2):
        if _makes(own, dim, stored._replace(start=start)):
            return f"its rows count from {start}, so pass start={start} in each call"
    choices = itertools.product(
        _own_first(own.base, _ROUND_BASES),
        _own_first(own.layout, () if stored.is_vector else LAYOUTS),
        _own_first(own.freq_shift, (0.0, 1.0)),
        _own_first(own.odd, ODD_RULES if dim % 2 else ()),
        _own_first(own.scale, (each.convention.scale for each in presets.PRESETS.values())),
    )
    for found in itertools.starmap(Convention, choices):
        if _makes(found, dim, stored):
            changes = {k: v for k, v in found.keywords().items() if v != own.keywords().get(k)}
            names = _presets_like(found, dim) if stored.rows.shape[1] == dim else []
            preset = f", as in preset={' or '.join(map(repr, names))}" if names else ""
            return f"it fits {_keywords(changes)}{preset}"
    if stored.is_vector:
        return _OWN_FREQUENCIES
    if (shape := stored.rows.shape)[1] != dim:
        return "no round base gives it, so pass the model's own frequencies="
    return f"if it was trained, use LearnedEncoding{shape}, and load that tensor as its weight"


def for_rope(own: Rope, stored: Stored) -> str:
    first_row = float(f"{np.abs(stored.rows[0]).max():.7g}")  # its cosines are the gain
    gains = _own_first(own.gain, () if stored.is_vector else (1.0, first_row or 1.0))
    current = {"base": None, "pairing": own.pairing, "gain": own.gain}
    for base in [None, *([] if own.axes else _ROUND_BASES)]:
        radians = Rope(own.rotary_dim, base=base).frequencies if base else own.frequencies
        for pairing, gain in itertools.product(_own_first(own.pairing, PAIRINGS), gains):
            if any(
                forms.fits(stored, f)
                for f in forms.of_rope(radians, pairing, gain, stored.is_vector)
            ):
                found = {"base": base, "pairing": pairing, "gain": gain}
                changes = {k: v for k, v in found.items() if v != current[k]}
                return f"it fits a Rope with {_keywords(changes)}"
    if stored.is_vector:
        return f"{_OWN_FREQUENCIES} to Rope, or use Rope.from_config"
    return "no round base gives it, so use Rope.from_config, or give Rope the model's frequencies="
