"""The forms in which other code stores an encoding, and how nearly it can have got the values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._backends import contract
from ..._backends.contract import Array
from ..._spec.conventions import Sinusoid

SINE, COSINE, ANGLE, ZERO = range(4)
_SINGLE = 2.0**-23  # float32's epsilon
_BLOCK_VALUES = 1 << 16


class Form(NamedTuple):
    """What each column of a stored row holds. A vector of frequencies is the angles at 1."""

    waves: Array
    radians: Array
    gain: float = 1.0


class Stored(NamedTuple):
    """A tensor of a checkpoint, as rows for consecutive positions."""

    rows: Array
    start: int
    epsilon: float  # of its dtype
    least: float  # the least size that its dtype tells from zero
    is_vector: bool  # of frequencies


def column(wave: int, radians: Array, gain: float = 1.0) -> Form:
    return Form(np.full(len(radians), wave), radians, gain)


def table(radians: Array, layout: int, width: int, dim: int, gain: float = 1.0) -> Form:
    form = Form(np.full(dim, ZERO), np.zeros(dim), gain)
    for wave, channels in zip((SINE, COSINE), contract.channel_slices(width, layout), strict=True):
        form.waves[channels] = wave
        form.radians[channels] = radians[: len(form.waves[channels])]
    return form


def of_sinusoid(sinusoid: Sinusoid, is_vector: bool) -> Iterator[Form]:
    radians = sinusoid.radians
    if is_vector:
        yield column(ANGLE, radians)
        return
    yield table(radians, sinusoid.layout, sinusoid.width, sinusoid.dim)
    yield from (column(wave, radians) for wave in (SINE, COSINE))


def of_rope(radians: Array, pairing: str, gain: float, is_vector: bool) -> Iterator[Form]:
    """A Rope's pairs are stored once each, or once for each of their two channels."""
    for each in (radians, np.tile(radians, 2) if pairing == "half" else radians.repeat(2)):
        yield column(ANGLE, each)
        yield from (column(wave, each, gain) for wave in (SINE, COSINE) if not is_vector)
    for layout in () if is_vector else contract.LAYOUTS:
        yield table(radians, layout, 2 * len(radians), 2 * len(radians), gain)
    if not is_vector:  # complex numbers, whose cosine comes first
        yield Form(np.tile([COSINE, SINE], len(radians)), radians.repeat(2), gain)


def _slack(radians: Array) -> Array:
    """Return each angle's relative error in float32. A power inherits that of its exponent."""
    sizes = np.log(np.where(radians == 0, 1, np.abs(radians)))
    return np.asarray(_SINGLE * (8 + 2 * np.abs(sizes) + 2 * (sizes.max() - sizes)))


def _agree(stored: Stored, form: Form, rows: slice) -> Array:
    """Return whether each row is right, within what float32 angles and its dtype explain."""
    given = stored.rows[rows]
    angles = (stored.start + rows.start + np.arange(len(given)))[:, None] * form.radians
    waves = [form.gain * np.sin(angles), form.gain * np.cos(angles), angles, 0.0]
    exact = np.choose(form.waves, waves)
    slack = max(abs(form.gain), 1) * (np.abs(angles) * _slack(form.radians))
    slack += np.abs(exact) * (stored.epsilon + 4 * _SINGLE) + stored.least
    return np.asarray((np.abs(given - exact) <= slack).all(1))


def fits(stored: Stored, form: Form) -> bool:
    """One row of a table may be zero instead, as fairseq's is at the pad's id."""
    count, width = stored.rows.shape
    if width != len(form.waves):
        return False
    top, height, spare = 0, 4, int(count > 2)
    while top < count:  # a wrong form nearly always shows in the first rows
        rows = slice(top, top + height)
        wrong = stored.rows[rows][~_agree(stored, form, rows)]
        if wrong.any() or (spare := spare - len(wrong)) < 0:
            return False
        top, height = top + height, max(_BLOCK_VALUES // width, 1)
    return True
