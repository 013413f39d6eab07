"""Check the old module's tensors in a state dict against our values, and then drop them."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._interop.float_mode import in_standard_mode
from ..._portable.specs import GraphEncoding, GraphRope, GraphSinusoid, settings_of
from ..._spec import conventions
from ...rope import Rope
from . import advice, forms
from .forms import Form, Stored


def _precision(values: Tensor) -> torch.finfo:
    """Return that of the coarsest type that holds the values, as after `.half().float()`."""
    for dtype in (torch.bfloat16, torch.float16) if values.element_size() > 2 else ():
        if torch.equal(values.to(dtype).to(values.dtype), values):
            return torch.finfo(dtype)
    return torch.finfo(values.dtype)


def _readings(value: Any, pairs: int) -> list[Stored]:
    """Return what a tensor may be, since its axes of size 1 may stand anywhere."""
    if not isinstance(value, Tensor) or value.is_meta or value.layout != torch.strided:
        return []
    value = torch.view_as_real(value.resolve_conj()) if value.is_complex() else value
    if not value.is_floating_point() or not value.numel() or not value.ndim:
        return []
    values = value.detach().cpu()
    precision, rows = _precision(values), np.atleast_1d(values.double().numpy().squeeze())
    if rows.shape[-2:] == (pairs, 2) and value.ndim > 2:  # each cosine is stacked with its sine
        rows = rows.reshape(*rows.shape[:-2], 2 * pairs)
    least = max(precision.tiny * precision.eps, torch.finfo(torch.float32).tiny)
    found = Stored(rows, 0, precision.eps, least, is_vector=False)
    if rows.ndim != 1:
        return [found] if rows.ndim == 2 else []
    vector = found._replace(rows=rows[None], start=1, is_vector=True)
    if value.ndim == 1:
        return [vector]
    # An axis of size 1 may be that of a single position, or of a single pair.
    return [vector, found._replace(rows=rows[:, None] if value.shape[-1] == 1 else rows[None])]


def _forms(encoding: GraphEncoding, is_vector: bool) -> Iterator[Form]:
    """Old code may have scaled the positions instead, and so stored its frequencies unscaled."""
    if isinstance(encoding, GraphSinusoid):
        yield from forms.of_sinusoid(encoding.sinusoid, is_vector)
        if is_vector:
            unscaled = conventions.sinusoid(encoding.convention._replace(scale=1.0), encoding.dim)
            yield from forms.of_sinusoid(unscaled, is_vector)
        return
    assert isinstance(encoding, GraphRope)
    rope, settings = encoding.rope, settings_of(encoding.rope)
    yield from forms.of_rope(rope.frequencies, rope.pairing, rope.gain, is_vector)
    if is_vector and settings.base:  # an axial Rope has such a vector for each axis
        for width in settings.widths or (rope.rotary_dim,):
            yield forms.column(forms.ANGLE, Rope(width, base=settings.base).frequencies)


def _cure(encoding: GraphEncoding, stored: Stored) -> str | None:
    if isinstance(encoding, GraphSinusoid):
        return advice.for_sinusoid(encoding.convention, encoding.dim, stored)
    assert isinstance(encoding, GraphRope)
    if encoding.rope.axes and not stored.is_vector:
        return None  # its rows may be for any points, so we cannot tell that they are wrong
    return advice.for_rope(encoding.rope, stored)


@in_standard_mode
def drop_old(encoding: GraphEncoding, state: dict[str, Any], keys: list[str]) -> list[str]:
    """Take out each of these keys that has the shape of our values. Describe those that differ."""
    errors = []
    for key in keys:
        readings = _readings(state[key], len(encoding.constants.high))
        alike = [
            (stored, form)
            for stored in readings
            for form in _forms(encoding, stored.is_vector)
            if len(form.waves) == stored.rows.shape[1]
        ]
        if any(itertools.starmap(forms.fits, alike)):
            del state[key]
        elif alike and (cure := _cure(encoding, alike[0][0])):
            errors.append(
                f"{key} has the shape {tuple(state.pop(key).shape)}, as this encoding would, but "
                f"other values, so the model was trained with another one; {cure}. To use this "
                "encoding all the same, delete that key."
            )
    return errors
